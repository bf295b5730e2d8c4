ARG BASE_IMAGE=python:3.15-slim

FROM ${BASE_IMAGE} AS build
RUN python3 -m venv /opt/regline
WORKDIR /source
COPY requirements/runtime.txt .
RUN /opt/regline/bin/pip install --no-cache-dir -r runtime.txt
COPY pyproject.toml README.md ./
COPY app app
RUN /opt/regline/bin/pip install --no-cache-dir --no-deps .

FROM ${BASE_IMAGE}
COPY --from=build /opt/regline /opt/regline
ENV PATH=/opt/regline/bin:$PATH MPLCONFIGDIR=/tmp/matplotlib PORT=8000
USER 10001:10001
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=3s --start-period=5s \
    CMD ["python", "-c", "import http.client as h, os; c = h.HTTPConnection('127.0.0.1', int(os.environ['PORT'])); c.request('GET', '/healthz'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["sh", "-c", "exec regline --host 0.0.0.0 --port \"$PORT\" \"$@\"", "regline"]
