import sys
from pathlib import Path

from regline_client import Client
from regline_client.api.files import plot, sample_csv, table_fits
from regline_client.api.fit import fit_groups
from regline_client.models import FitRequest, GroupsRequest
from regline_client.types import File

client = Client(base_url=sys.argv[1])
readings = Path(sys.argv[2])

with readings.open("rb") as file:
    sample = sample_csv.sync(client=client, body=File(file), x="time", y="used", groups="host")
request = GroupsRequest.from_dict(sample.to_dict() | {"at_y": [90]})
for group in fit_groups.sync(client=client, body=request).groups:
    print(group.key, group.fit.calibration.estimates[0].time[:10])

with readings.open("rb") as file:
    table = table_fits.sync(client=client, body=File(file), x="time", y="used", groups="host")
print(table.payload.read(7).decode())

times = ["2026-03-01", "2026-03-02", "2026-03-03"]
image = plot.sync(client=client, body=FitRequest(times=times, y=[61, 62, 64]))
print(image.payload.read(5).decode())
