"""When will each disk be full? Also saves a table and a plot. Usage: disks.py URL FILE FOLDER"""

import sys
from pathlib import Path

import httpx
from regline_client import Client
from regline_client.api.files import plot, sample_csv, table_fits
from regline_client.api.fit import forecast
from regline_client.models import CsvSample, FitRequest, Forecast, ForecastRequest
from regline_client.types import File

client = Client(base_url=sys.argv[1], timeout=httpx.Timeout(60))
readings, folder = Path(sys.argv[2]), Path(sys.argv[3])

with readings.open("rb") as file:
    sample = sample_csv.sync(
        client=client, body=File(file), x="time", y="used", groups="host", missing="drop"
    )
assert isinstance(sample, CsvSample), sample
request = ForecastRequest.from_dict(sample.to_dict() | {"at_y": [90]})
disks = forecast.sync(client=client, body=request)
assert isinstance(disks, Forecast), disks
for disk in disks.series:
    for full in disk.reaches:
        print(disk.key, full.time or "never")

with readings.open("rb") as file:
    table = table_fits.sync(
        client=client, body=File(file), x="time", y="used", missing="drop", at_y=[80, 90]
    )
assert isinstance(table, File), table
(folder / "fits").write_bytes(table.payload.read())

rows = FitRequest(x=sample.x, y=sample.y, time_unit=sample.time_unit, missing="drop")
image = plot.sync(client=client, body=rows, format_="png")
assert isinstance(image, File), image
(folder / "plot.png").write_bytes(image.payload.read())
