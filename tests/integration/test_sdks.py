"""Each generated client, from `make sdk`, runs its example against the live service."""

import json
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import polars as pl
import pytest
from openapi_spec_validator import validate

from tests.service import ROOT

SDK, EXAMPLES = ROOT / "build" / "sdk", ROOT / "examples" / "clients"


def run(*command, cwd=SDK, **environment):
    done = subprocess.run(
        command, cwd=cwd, env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def assert_right(output, expected="constant_x"):
    slope, predicted, code = output.split()
    assert [float(slope), float(predicted)] == pytest.approx([0.14, 6.5], rel=1e-15)
    assert code == expected


def test_the_document_is_valid_openapi():
    validate(json.loads((ROOT / "openapi" / "openapi.json").read_text()))


def python(name, *arguments):
    return run(sys.executable, EXAMPLES / f"{name}.py", *arguments, PYTHONPATH="python")


def typescript(name, *arguments):
    shutil.copy(EXAMPLES / f"{name}.ts", SDK)
    options = "--noEmit --strict --skipLibCheck --target es2022 --module preserve"
    run("npx", "tsc", *options.split(), f"{name}.ts")
    return run("npx", "tsx", f"{name}.ts", *arguments)


def go(name, *arguments):
    (SDK / "go" / name).mkdir(exist_ok=True)
    shutil.copy(EXAMPLES / f"{name}.go", SDK / "go" / name)
    return run("go", "run", f"./{name}", *arguments, cwd=SDK / "go", GOTOOLCHAIN="local")


each_client = pytest.mark.parametrize("client", [python, typescript, go])


@each_client
def test_a_fit_a_prediction_and_a_problem(service, client):
    assert_right(client("fit", service.url))


@each_client
def test_the_disk_recipe_with_a_file_a_table_and_a_plot(service, client):
    file, expected = ROOT / "examples" / "disks.csv", []
    for (host,), rows in pl.read_csv(file, try_parse_dates=True).group_by(
        "host", maintain_order=True
    ):
        slope, intercept = np.polyfit(rows["time"].dt.epoch("s") / 86_400, rows["used"], 1)
        expected += [host, str(np.datetime64(int((90 - intercept) / slope), "D"))]
    assert client("disks", service.url, file).split() == [*expected, "group,n", "<?xml"]


@pytest.fixture
def later_release(service):
    """The service with a field added to every object, and with codes that are new."""
    returned = []

    def grown(value):
        if isinstance(value, dict):
            return {name: grown(item) for name, item in value.items()} | {"later": 7}
        return value

    class Proxy(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["content-length"])))
            if model := request.get("model"):
                returned.append([model.pop("later", None), model["adjustment"].pop("later", None)])
            reply = service.client.post(self.path, json=request)
            answer = grown(reply.json())
            if reply.is_error:
                answer["code"] = "later_code"
            else:
                answer["warnings"].append({"code": "later_code", "message": "", "rows": []})
                answer.get("inference", {})["covariance"] = "later_covariance"
            self.send_response(reply.status_code)
            self.send_header("content-type", reply.headers["content-type"])
            self.end_headers()
            self.wfile.write(json.dumps(answer).encode())

    with HTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{proxy.server_port}", returned
        proxy.shutdown()


@each_client
def test_a_client_reads_a_later_release_and_returns_its_model_whole(later_release, client):
    url, returned = later_release
    assert_right(client("fit", url), "later_code")
    assert returned == [[7, 7]]


def test_javas_default_client(service, tmp_path):
    (tmp_path / "Fit.java").write_text(r"""
        import java.net.URI;
        import java.net.http.*;
        class Fit {
            public static void main(String[] url) throws Exception {
                var body = HttpRequest.BodyPublishers.ofString("{\"x\":[1,2],\"y\":[2,5]}");
                var request = HttpRequest.newBuilder(URI.create(url[0])).POST(body).build();
                var text = HttpResponse.BodyHandlers.ofString();
                System.out.println(HttpClient.newHttpClient().send(request, text).body());
            }
        }""")
    fit = json.loads(run("java", "Fit.java", f"{service.url}/v1/fit", cwd=tmp_path))
    assert fit["equation"] == "y = -1 + 3 * x"
