"""The requests that carry moments in place of rows."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Required, TypedDict

from pydantic import Field, ValidationInfo, with_config

from regline.api.schemas import fields, lists
from regline.api.schemas.lists import Batches, ListOf
from regline.api.schemas.samples import Questions
from regline.estimation.axis import Axis
from regline.estimation.methods.moments import Moments, Origin
from regline.estimation.sample import Labels, Numbering
from regline.serving.limits import Size
from regline.serving.validation import STRICT, example

_EXAMPLE = {"n": 10, "mean_x": 1, "mean_y": 2, "sxx": 4, "sxy": 7, "syy": 16}


def _moment(description: str, least: float | None = None) -> object:
    return Field(description=description, ge=least)


@with_config(STRICT)
class Partition(TypedDict, total=False):
    """The moments of one part of the data. An empty one has n = 0 and nulls."""

    n: Required[Annotated[fields.Count, _moment("REGR_COUNT: the complete rows.")]]
    mean_x: Annotated[float | None, _moment("REGR_AVGX: x̄.")]
    mean_y: Annotated[float | None, _moment("REGR_AVGY: ȳ.")]
    sxx: Annotated[float | None, _moment("REGR_SXX: Σ(x − x̄)².", 0)]
    sxy: Annotated[float | None, _moment("REGR_SXY: Σ(x − x̄)(y − ȳ).")]
    syy: Annotated[float | None, _moment("REGR_SYY: Σ(y − ȳ)².", 0)]


@with_config(STRICT)
class GroupPartition(Partition):
    """The moments of one part of one group."""

    group: fields.Label
    """The group's label."""


def _as_moments(batches: Batches[Mapping[str, object]], _: ValidationInfo) -> Moments:
    return Moments(*lists.as_columns(batches, Moments._fields).T)


def _as_labelled_moments(
    batches: Batches[GroupPartition], info: ValidationInfo
) -> tuple[Moments, Labels]:
    numbering = Numbering()

    def noting_labels() -> Batches[GroupPartition]:
        for batch in batches:
            lists.number(numbering, [each["group"] for each in batch], info)
            yield batch

    return _as_moments(noting_labels(), info), numbering.labels()


class _OfMoments(Questions):
    covariance: fields.JackknifeOrClassical | None = None
    """`classical`, or `jackknife` with the partitions as its clusters. Without it: `jackknife`
    from 3 partitions that hold rows, and otherwise `classical`."""
    x_offset: float = 0.0
    """What the query subtracted from x."""
    y_offset: float = 0.0
    """What the query subtracted from y."""
    x_name: fields.XName
    y_name: fields.YName
    time_unit: fields.Unit

    def origin(self) -> Origin:
        axes = Axis(self.x_name, self.time_unit), Axis(self.y_name)
        return Origin(self.x_offset, self.y_offset, *axes)

    def size(self) -> Size:
        return replace(super().size(), texts={"x_name": [self.x_name], "y_name": [self.y_name]})


class MomentsRequest(_OfMoments):
    """The moments of the parts of a sample."""

    model_config = example(partitions=[_EXAMPLE])

    partitions: Annotated[Moments, ListOf(Partition, _as_moments)]
    """Any split of the rows, in any order. The jackknife takes them as clusters."""

    def size(self) -> Size:
        return replace(super().size(), rows=len(self.partitions.n))


class GroupMomentsRequest(_OfMoments):
    """The moments of the parts of each group."""

    model_config = example(partitions=[_EXAMPLE | {"group": "a"}, _EXAMPLE | {"group": "b"}])

    partitions: Annotated[tuple[Moments, Labels], ListOf(GroupPartition, _as_labelled_moments)]
    """Any split of each group's rows, in any order."""
    reference: fields.Reference

    def size(self) -> Size:
        moments, labels = self.partitions
        size = replace(super().size(), rows=len(moments.n), groups=len(labels.keys))
        size.texts["partitions"] = labels.keys
        return size
