"""From an uploaded file to a sample, within its reservation, and back to the file's lines."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from regline.api.schemas.files import FitCsvQuery, ReadingQuery, SampleCsvQuery, TableQuery
from regline.api.schemas.samples import options_of
from regline.estimation.axis import microseconds
from regline.estimation.errors import Refusal, invalid
from regline.estimation.options import Options
from regline.estimation.sample import Labels, Missing, Sample
from regline.formats.tables.reading import Table
from regline.serving.limits import require_short
from regline.serving.pipeline import Upload
lazy from regline.formats.tables import reader

_MOST_COLUMNS_ASKED = 100
NOT_FOR_ROWS = ("at", "at_times", "at_y", "reference", "per_row")


def read(file: Upload, query: ReadingQuery) -> Table:
    table = reader.read(file.content, query.reading(), file.reservation.for_table)
    for name, length in (
        ("x_name", len(table.x_name)),
        ("y_name", len(table.y_name)),
        ("groups" if table.groups else "clusters", table.longest_label),
    ):
        require_short(name, length, file.reservation.settings)
    return table


@contextmanager
def fitting(file: Upload, query: FitCsvQuery) -> Iterator[tuple[Table, Sample]]:
    """The file's sample. A refusal of one of its rows is given the file's own line."""
    table = read(file, query)
    x_name, y_name = query.x_name or table.x_name, query.y_name or table.y_name
    size = replace(
        query.size(),
        rows=len(table.y),
        groups=len(table.groups.keys) if table.groups else 0,
        texts={"x_name": [x_name], "y_name": [y_name]},
    )
    file.reservation.for_work(size)
    try:
        sample = Sample(
            table.x,
            table.y,
            table.weights,
            clusters=table.clusters,
            missing=Missing.DROP if table.drop_missing else Missing.ERROR,
            time_unit=table.time_unit,
            x_name=x_name,
            y_name=y_name,
            x_transform=query.x_transform,
            y_transform=query.y_transform,
            variance_power=query.variance_power,
        )
        yield table, sample
    except Refusal as refusal:
        match refusal.faults:
            case [(("x" | "y" | "weights" | "clusters" as role, int(row)), cause), *_]:
                place, line = table.place(role, row)
                raise Refusal(refusal.code, f"{place}: {cause}", (role,), line=line) from None
        raise


def require_only_rows(query: TableQuery) -> None:
    for name, value in sorted(query.given(NOT_FOR_ROWS).items()):
        if value is not True:  # per_row=true asks for just what this route gives
            raise invalid(name, f"{name} has no effect on the rows. Use /v1/table/fits.")


def table_options(table: Table, query: TableQuery) -> Options:
    for name, values in (("at", query.at), ("at_times", query.at_times), ("at_y", query.at_y)):
        if values is not None and len(values) > _MOST_COLUMNS_ASKED:
            raise invalid(name, f"A table takes at most {_MOST_COLUMNS_ASKED} values of {name}.")
    if table.groups is None and query.reference is not None:
        raise invalid("reference", "reference names a group, so it needs groups.")
    return options_of(query)


def sample_fields(table: Table, query: SampleCsvQuery) -> dict[str, object]:
    """Those of a `CsvSample` that are present."""

    def texts(labels: Labels | None) -> object:
        return labels and np.array(list(labels.keys), object)[labels.codes]

    x: object = table.x
    if table.time_unit and table.x.dtype.kind == "M":
        x = microseconds(table.x.view("datetime64[us]")) / table.time_unit.microseconds
    fields = {
        "x": x,
        "y": table.y,
        "x_name": table.x_name,
        "y_name": table.y_name,
        "weights": table.weights,
        "clusters": texts(table.clusters),
        "groups": texts(table.groups),
        "missing": Missing.DROP if table.drop_missing else None,
        "time_unit": table.time_unit,
        **query.given(("x_transform", "y_transform", "variance_power")),
    }
    return {name: value for name, value in fields.items() if value is not None}
