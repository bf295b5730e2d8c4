"""A fit, a prediction from its model, and a problem. Usage: fit.py URL"""

import sys

import httpx
from regline_client import Client
from regline_client.api.fit import fit
from regline_client.api.models import predict
from regline_client.models import Fit, FitRequest, Prediction, PredictRequest, Problem

client = Client(base_url=sys.argv[1], timeout=httpx.Timeout(60))

sample = FitRequest(x=[1790000000, 1790000010, 1790000020, 1790000030], y=[1, 2, 4, 5])
line = fit.sync(client=client, body=sample)
assert isinstance(line, Fit), line
print(line.coefficients.slope.estimate)

later = predict.sync(client=client, body=PredictRequest(model=line.model, x=[1790000040]))
assert isinstance(later, Prediction), later
print(later.predicted[0])

refused = fit.sync(client=client, body=FitRequest(x=[1, 1], y=[1, 2]))
if isinstance(refused, Problem):
    print(refused.code)
