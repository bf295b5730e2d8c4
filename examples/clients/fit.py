import sys

from regline_client import Client
from regline_client.api.fit import fit
from regline_client.api.models import predict
from regline_client.models import FitRequest, PredictRequest

client = Client(base_url=sys.argv[1])
times = [1790000000, 1790000010, 1790000020, 1790000030]

line = fit.sync(client=client, body=FitRequest(x=times, y=[1, 2, 4, 5]))
print(line.coefficients.slope.estimate)

later = predict.sync(client=client, body=PredictRequest(model=line.model, x=[1790000040]))
print(later.predicted[0])

problem = fit.sync(client=client, body=FitRequest(x=[1, 1], y=[1, 2]))
print(problem.code)
