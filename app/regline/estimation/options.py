"""How to fit, and what to ask of the line."""

from dataclasses import dataclass, fields

from regline.estimation.core.covariance import WITH_CLUSTERS, Covariance
from regline.estimation.core.student import Alternative
from regline.estimation.errors import invalid
from regline.estimation.inputs import (
    LARGEST,
    RANGE,
    Column,
    as_choice,
    require_confidence,
    require_count,
)

OF_A_COEFFICIENT = ("confidence", "null_slope", "null_intercept", "alternative")
"""The options of a coefficient's test and interval."""


@dataclass
class Options:
    """`FitRequest` in the OpenAPI document describes each option."""

    intercept: bool = True
    covariance: str = Covariance.JACKKNIFE
    lags: int | None = None
    confidence: float = 0.95
    per_row: bool = True
    ordered: bool | None = None
    at: Column | None = None
    at_times: Column | None = None
    at_y: Column | None = None
    null_slope: float = 0.0
    null_intercept: float = 0.0
    alternative: str = Alternative.TWO_SIDED

    def __post_init__(self) -> None:
        self.covariance = as_choice("covariance", Covariance, self.covariance)
        self.alternative = as_choice("alternative", Alternative, self.alternative)
        self.ordered = None if self.ordered is None else bool(self.ordered)
        require_confidence(self.confidence)
        takes_lags = self.covariance is Covariance.NEWEY_WEST
        if self.lags is not None:
            require_count("lags", self.lags, 0)
            self.lags = int(self.lags)
            if not takes_lags:
                raise invalid("lags", "lags has an effect only with the covariance newey_west.")
        if takes_lags and self.ordered is False:
            detail = "newey_west is for rows in time order. Drop it, or drop ordered."
            raise invalid("ordered", detail)
        if self.at is not None and self.at_times is not None:
            raise invalid("at_times", "at and at_times fill the same prediction. Send one of them.")
        if self.null_intercept and not self.intercept:
            detail = "A fit through the origin has no intercept to test. Drop null_intercept."
            raise invalid("null_intercept", detail)
        for name in ("null_slope", "null_intercept"):
            if not abs(getattr(self, name)) <= LARGEST:
                raise invalid(name, RANGE.format(name))

    @property
    def order(self) -> bool | None:
        """The caller's word on whether the rows are a series. Lags imply one."""
        return True if self.covariance is Covariance.NEWEY_WEST else self.ordered

    def require_only(self, method: str, *honoured: str) -> None:
        """Refuse any other option that is set, since the method would ignore it."""
        for option in fields(self):
            value = getattr(self, option.name)
            is_set = value is not None if option.default is None else value != option.default
            if is_set and option.name not in honoured:
                raise invalid(option.name, f"{method} takes no option {option.name}. Leave it out.")

    def require_suited(self, has_clusters: bool) -> None:
        """Refuse clusters that would have no effect, or that are needed and absent."""
        takes_clusters = self.covariance in WITH_CLUSTERS
        if takes_clusters and self.covariance != Covariance.JACKKNIFE and not has_clusters:
            detail = f"The covariance {self.covariance} needs clusters. Send one label a row."
            raise invalid("clusters", detail)
        if has_clusters and not takes_clusters:
            detail = (
                f"clusters have an effect only with the covariance {' or '.join(WITH_CLUSTERS)}."
            )
            raise invalid("clusters", detail)
