"""A slope within groups, Deming's line, and a line on log10 of x. Usage: lines.py URL"""

import sys

import httpx
from regline_client import Client
from regline_client.api.fit import fit, fit_deming, fit_groups
from regline_client.models import (
    DemingFit,
    DemingRequest,
    Fit,
    FitRequest,
    GroupedFit,
    GroupsRequest,
)

client = Client(base_url=sys.argv[1], timeout=httpx.Timeout(60))

scores = GroupsRequest(x=[1, 2, 3, 4, 5, 6], y=[80, 84, 86, 61, 62, 66], groups=list("aaabbb"))
classes = fit_groups.sync(client=client, body=scores)
assert isinstance(classes, GroupedFit), classes
if classes.common_slope:
    print(classes.common_slope.estimate)

readings = DemingRequest(x=[4, 5, 7, 8, 11], y=[5, 4, 8, 7, 12], variance_ratio=2)
methods = fit_deming.sync(client=client, body=readings)
assert isinstance(methods, DemingFit), methods
print(methods.coefficients.slope.estimate)

dilutions = FitRequest(x=[10, 100, 1000], y=[34.9, 31.5, 28.3], x_transform="log10")
assay = fit.sync(client=client, body=dilutions)
assert isinstance(assay, Fit), assay
print(assay.coefficients.slope.estimate)
