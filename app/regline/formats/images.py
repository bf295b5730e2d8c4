"""What a plot can be asked for, importable without matplotlib."""

from regline.estimation.records import Choice

DEFAULT_WIDTH = 768


class PlotKind(Choice):
    """What to draw."""

    FIT = "fit"
    RESIDUALS = "residuals"
    QQ = "qq"
    INFLUENCE = "influence"
    FORECAST = "forecast"


class ImageFormat(Choice):
    """The format of an image."""

    SVG = "svg"
    PNG = "png"

    @property
    def media_type(self) -> str:
        return "image/svg+xml" if self is ImageFormat.SVG else "image/png"
