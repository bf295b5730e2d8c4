"""Each generated client, from `make sdk`, runs its example against the live service."""

import json
import os
import shutil
import subprocess
import sys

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


def assert_right(output):
    slope, predicted, code = output.split()
    assert [float(slope), float(predicted)] == pytest.approx([0.14, 6.5], rel=1e-15)
    assert code == "constant_x"


def test_the_document_is_valid_openapi():
    validate(json.loads((ROOT / "openapi" / "openapi.json").read_text()))


def test_python(service):
    assert_right(run(sys.executable, EXAMPLES / "fit.py", service.url, PYTHONPATH="python"))


def test_python_sends_a_file_and_gets_an_image(service):
    script = """if True:
        import io, sys
        from regline_client import Client, models, types
        from regline_client.api.files import fit_csv, plot
        client = Client(base_url=sys.argv[1])
        file = types.File(io.BytesIO(b"a,b\\n1,2\\n2,5\\n"))
        print(fit_csv.sync(client=client, body=file).equation)
        print(plot.sync(client=client, body=models.FitRequest(x=[1, 2], y=[2, 5])).payload.read(5))
    """
    output = run(sys.executable, "-c", script, service.url, PYTHONPATH="python")
    assert output == "b = -1 + 3 * a\nb'<?xml'\n"


def test_typescript(service):
    shutil.copy(EXAMPLES / "fit.ts", SDK)
    options = "--noEmit --strict --skipLibCheck --target es2022 --module preserve"
    run("npx", "tsc", *options.split(), "fit.ts")
    assert_right(run("npx", "tsx", "fit.ts", service.url))


def test_go(service):
    (SDK / "go" / "example").mkdir(exist_ok=True)
    shutil.copy(EXAMPLES / "fit.go", SDK / "go" / "example")
    assert_right(run("go", "run", "./example", service.url, cwd=SDK / "go", GOTOOLCHAIN="local"))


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
