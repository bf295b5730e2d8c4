"""schemathesis over every route: no 5xx, and every reply fits the document."""

import subprocess
import sys
from pathlib import Path

from tests.service import serve

CHECKS = (
    "not_a_server_error,status_code_conformance,content_type_conformance,"
    "response_schema_conformance,response_headers_conformance"
)


def test_schemathesis(tmp_path):
    with serve("--no-access-log", max_work=2_000_000) as service:
        command = [
            Path(sys.executable).with_name("schemathesis"),
            "run",
            f"{service.url}/openapi.json",
        ]
        command += ["--checks", CHECKS, "--seed", "1", "--max-examples", "60"]
        command += ["--phases", "examples,coverage,fuzzing", "--suppress-health-check", "all"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout[-6000:] + service.log()[-3000:]
