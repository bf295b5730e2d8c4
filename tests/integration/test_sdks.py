"""The OpenAPI document, and the clients of `make sdk`, which run their examples on the service."""

import json
import os
import re
import shutil
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from jsonschema import Draft202012Validator
from matplotlib.image import imread
from openapi_spec_validator import validate

from tests.service import ROOT

SDK, EXAMPLES = ROOT / "build" / "sdk", ROOT / "examples" / "clients"
DOCUMENT = ROOT / "openapi" / "openapi.json"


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


def of_version(model, version):
    names = list(model)
    last = {1: "x_max", 2: "variance_power", 3: "second_band"}[version]
    return {name: model[name] for name in names[: names.index(last) + 1]} | {"version": version}


def test_the_document_is_valid_openapi():
    validate(json.loads(DOCUMENT.read_text()))


def test_redocly_misses_only_a_licence():
    offline = {"REDOCLY_TELEMETRY": "off", "REDOCLY_SUPPRESS_UPDATE_NOTICE": "true"}
    found = json.loads(run("npx", "--no", "redocly", "lint", DOCUMENT, "--format=json", **offline))
    assert [each["ruleId"] for each in found["problems"]] == ["info-license"]


@pytest.mark.parametrize("version", [1, 2, 3])
def test_the_document_and_the_service_agree_on_what_a_model_must_hold(service, post, version):
    document = json.loads(DOCUMENT.read_text())
    schema = Draft202012Validator(document | {"$ref": "#/components/schemas/PredictRequest"})
    whole = of_version(post("/v1/fit", {"x": [1, 2, 3, 4], "y": [1, 2, 4, 5]})["model"], version)
    for lost in [None, *whole]:
        request = {"model": {name: whole[name] for name in whole if name != lost}, "x": [1]}
        accepted = service.client.post("/v1/predict", json=request).is_success
        assert schema.is_valid(request) == accepted == (lost is None), lost


def python(name, *arguments):
    return run(sys.executable, EXAMPLES / f"{name}.py", *arguments, PYTHONPATH="python")


def typescript(name, *arguments):
    shutil.copy(EXAMPLES / f"{name}.ts", SDK)
    return run("npx", "--no", "tsx", f"{name}.ts", *arguments)


def go(name, *arguments, tool="run"):
    (SDK / "go" / name).mkdir(exist_ok=True)
    shutil.copy(EXAMPLES / f"{name}.go", SDK / "go" / name)
    return run("go", tool, f"./{name}", *arguments, cwd=SDK / "go", GOTOOLCHAIN="local")


each_client = pytest.mark.parametrize("client", [python, typescript, go])


def test_the_python_examples_pass_strict_mypy():
    examples = EXAMPLES.glob("*.py")
    run(sys.executable, "-m", "mypy", "--config-file=", "--strict", *examples, MYPYPATH="python")


@pytest.mark.parametrize("compiler", ["typescript", "typescript-7"])  # the generator needs 6
def test_the_typescript_examples_pass_strict_tsc(compiler):
    examples = [shutil.copy(example, SDK) for example in EXAMPLES.glob("*.ts")]
    options = "--noEmit --strict --skipLibCheck --types node --module preserve"
    run("node", f"node_modules/{compiler}/bin/tsc", *options.split(), *examples)


@pytest.mark.parametrize("name", sorted(example.stem for example in EXAMPLES.glob("*.go")))
def test_the_go_examples_pass_vet(name):
    go(name, tool="vet")


@each_client
def test_a_fit_a_prediction_and_a_problem(service, client):
    assert_right(client("fit", service.url))


@each_client
def test_a_common_slope_demings_line_and_log10(service, client):
    # With x stretched to have y's error variance, Deming's line is the first principal axis.
    _, axes = np.linalg.eigh(np.cov(np.sqrt(2) * np.array([4, 5, 7, 8, 11]), [5, 4, 8, 7, 12]))
    expected = [(3 + 2.5) / 2, np.sqrt(2) * axes[1, 1] / axes[0, 1], (28.3 - 34.9) / 2]
    slopes = [float(slope) for slope in client("lines", service.url).split()]
    assert slopes == pytest.approx(expected, rel=1e-13)


@each_client
@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_the_disk_recipe_with_a_file_a_table_and_a_plot(service, post, tmp_path, client, kind):
    """One reading is missing, and one disk is draining."""
    rows = pl.read_csv(ROOT / "examples" / "disks.csv", try_parse_dates=True)
    used = pl.when(host="web-1").then(100 - pl.col("used") * 2).otherwise("used")
    rows = rows.with_columns(used=pl.when(pl.int_range(pl.len()) != 5).then(used))
    getattr(rows, f"write_{kind}")(file := tmp_path / "readings")
    printed = client("disks", service.url, file, tmp_path).split()

    query = "?x=time&y=used&missing=drop"
    sample = post(f"/v1/sample/csv{query}&groups=host", file.read_bytes())
    disks = post("/v1/forecast", sample | {"at_y": [90]})["series"]
    first, _, last = (disk["reaches"][0]["time"] for disk in disks)
    assert printed == ["db-1", first, "web-1", "never", "web-2", last]
    table = post(f"/v1/table/fits{query}&at_y=80,90", file.read_bytes()).content
    assert (tmp_path / "fits").read_bytes() == table
    assert {"x_at_y_80", "x_at_y_90"} < set(getattr(pl, f"read_{kind}")(table).columns)
    assert imread(tmp_path / "plot.png").size


def test_python_raises_on_a_status_that_the_document_lacks(service):
    with pytest.raises(AssertionError, match="UnexpectedStatus: Unexpected status code: 404"):
        python("fit", f"{service.url}/elsewhere")


def test_python_is_built_alone_without_java_or_node(tmp_path):
    shutil.copytree(ROOT / "openapi", tmp_path / "openapi")
    for program in ("sh", "mkdir", "rm"):
        (tmp_path / program).symlink_to(shutil.which(program))
    path = f"{Path(sys.executable).parent}:{tmp_path}"
    (recipe,) = re.findall(r"sh openapi/.*", run("make", "-n", "sdk", "CLIENTS=python", cwd=ROOT))
    run(*recipe.split(), cwd=tmp_path, PATH=path)
    assert [each.name for each in (tmp_path / "build" / "sdk").glob("*/")] == ["python"]


@contextmanager
def proxy(service, on_request, on_reply):
    """The service as another release of it would be: each function changes a body in place."""

    class Proxy(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["content-length"])))
            on_request(request)
            reply = service.client.post(self.path, json=request)
            on_reply(answer := reply.json())
            self.send_response(reply.status_code)
            self.send_header("content-type", reply.headers["content-type"])
            self.end_headers()
            self.wfile.write(json.dumps(answer).encode())

    with HTTPServer(("127.0.0.1", 0), Proxy) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def add_a_field_to_every_object(value):
    if isinstance(value, dict):
        for item in value.values():
            add_a_field_to_every_object(item)
        value["later"] = 7


@each_client
def test_a_client_reads_a_later_release_and_returns_its_model_whole(service, client):
    returned = []

    def on_request(request):
        if model := request.get("model"):
            returned.append([model.pop("later", None), model["adjustment"].pop("later", None)])

    def on_reply(answer):
        add_a_field_to_every_object(answer)
        if "code" in answer:
            answer["code"] = "later_code"
        else:
            answer["warnings"].append({"code": "later_code", "message": "", "rows": []})
            answer.get("inference", {})["covariance"] = "later_covariance"

    with proxy(service, on_request, on_reply) as url:
        assert_right(client("fit", url), "later_code")
    assert returned == [[7, 7]]


@each_client
@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_client_returns_a_model_of_any_version_unchanged(service, client, version):
    given, returned = [], []

    def on_request(request):
        if "model" in request:
            returned.append(request["model"])

    def on_reply(answer):
        if "model" in answer:
            answer["model"] = of_version(answer["model"], version)
            given.append(answer["model"])

    with proxy(service, on_request, on_reply) as url:
        assert_right(client("fit", url))
    assert returned == given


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
