"""The statistics, on numpy and scipy alone: arrays in, records out.

NaN marks a missing input and an undefined result. What has no answer raises a `Refusal`.
"""

from regline.estimation.calibration import calibrate
from regline.estimation.diagnostics.description import describe
from regline.estimation.diagnostics.diagnosis import diagnose
from regline.estimation.errors import Refusal
from regline.estimation.forecasting.forecast import forecast
from regline.estimation.methods.ar1 import fit_ar1
from regline.estimation.methods.deming import fit_deming
from regline.estimation.methods.fit import fit
from regline.estimation.methods.groups import fit_groups
from regline.estimation.model import Model
from regline.estimation.options import Options
from regline.estimation.prediction import predict
from regline.estimation.resampling.bootstrap import bootstrap
from regline.estimation.results import Fit
from regline.estimation.sample import Labels, Sample

__all__ = [
    "Fit",
    "Labels",
    "Model",
    "Options",
    "Refusal",
    "Sample",
    "bootstrap",
    "calibrate",
    "describe",
    "diagnose",
    "fit",
    "fit_ar1",
    "fit_deming",
    "fit_groups",
    "forecast",
    "predict",
]
