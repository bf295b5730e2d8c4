"""What a request asks of the service, and whether that is too much."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from regline.estimation.errors import Location, Refusal
from regline.formats.errors import BodyCode
from regline.settings import PREFIX, Settings

MAX_REPLICATIONS = 1_000_000
"""Quantiles need every replication's estimates at once; this keeps them to 16 MB."""


def too_large(what: str, setting: str, settings: Settings, cure: str, *places: Location) -> Refusal:
    limit = f"{getattr(settings, setting):,} ({PREFIX}{setting.upper()})"
    return Refusal(BodyCode.TOO_LARGE, f"{what}: the limit is {limit}. {cure}", *places)


def too_many_bytes(settings: Settings) -> Refusal:
    cure = "Send moments to /v1/fit/moments instead."
    return too_large(
        "The body, once unzipped, has too many bytes", "max_body_bytes", settings, cure
    )


def too_many_rows(settings: Settings, *places: Location) -> Refusal:
    cure = "Send fewer, or send moments to /v1/fit/moments."
    return too_large("There are too many rows", "max_rows", settings, cure, *places)


@dataclass
class Demand:
    rows: int = 0
    passes: int = 1
    """Roughly how many fits the rows cost, in each replication."""
    replications: int = 0
    lags: int = 0
    groups: int = 0
    group_sizes: int = 0
    predictions: int = 0
    plots: int = 0
    texts: dict[str, Sequence[str]] = field(default_factory=dict)
    """The names and distinct labels, by field."""

    def microseconds(self) -> float:
        """A rough time for the work, to tell a heavy request from a small one."""
        cells = self.rows * self.passes * (10 + self.replications)
        return (
            cells / 100
            + self.replications / 5
            + self.predictions / 2
            + 20 * self.groups
            + 200 * self.group_sizes
            + 100_000 * self.plots
        )

    def require_within(self, settings: Settings) -> None:
        if self.rows > settings.max_rows:
            raise too_many_rows(settings)
        if self.groups > settings.max_groups:
            cure = "Split them over several requests."
            raise too_large("There are too many groups", "max_groups", settings, cure, ("groups",))
        if self.predictions > settings.max_rows:
            cure = "Ask for fewer values of x."
            raise too_large("There are too many predictions", "max_rows", settings, cure)
        if self.rows * self.passes * self.replications > settings.max_work:
            what = "rows × replications" + f" × {self.passes}" * (self.passes > 1) + " is too much"
            raise too_large(what, "max_work", settings, "Lower either.", ("replications",))
        if self.replications > MAX_REPLICATIONS:
            detail = f"There are too many replications: the limit is {MAX_REPLICATIONS:,}."
            raise Refusal(BodyCode.TOO_LARGE, detail, ("replications",))
        # Lags that outnumber the rows are a mistake, which the fit names.
        if self.lags < self.rows and self.rows * self.lags > settings.max_work:
            cure = "Use fewer lags."
            raise too_large("rows × lags is too much", "max_work", settings, cure, ("lags",))
        for name, texts in self.texts.items():
            if texts and max(map(len, texts)) > settings.max_label_length:
                what = f"A text in {name} has too many characters"
                raise too_large(what, "max_label_length", settings, "Shorten it.", (name,))
