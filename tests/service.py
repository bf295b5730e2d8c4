"""Start a server on loopback, as a user would, for tests and benchmarks."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil

ROOT = Path(__file__).parent.parent
REGLINE = str(Path(sys.executable).with_name("regline"))


@dataclass
class Service:
    process: subprocess.Popen
    port: int
    client: httpx.Client
    log_file: Path

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def log(self):
        return self.log_file.read_text()

    def family(self):
        """The server's process and all those that it started."""
        parent = psutil.Process(self.process.pid)
        return [parent, *parent.children(recursive=True)]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)
    return result


@contextmanager
def serve(*arguments, command=(REGLINE,), port=None, cwd=ROOT, **settings):
    """Keyword arguments are settings: `max_rows=10` sets REGLINE_MAX_ROWS."""
    given, port = port, port or free_port()
    environment = {k: v for k, v in os.environ.items() if not k.startswith("REGLINE_")}
    environment |= {f"REGLINE_{name.upper()}": str(value) for name, value in settings.items()}
    command = [*command, *arguments, *([] if given else ["--port", str(port)])]
    with (
        tempfile.NamedTemporaryFile() as log,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False) as client,
        subprocess.Popen(command, env=environment, cwd=cwd, stdout=log, stderr=log) as process,
    ):
        service = Service(process, port, client, Path(log.name))

        def answers():
            assert process.poll() is None, service.log()
            try:
                return client.get("/healthz", headers={"connection": "close"})
            except httpx.TransportError:
                return None

        try:
            eventually(answers, seconds=60)
            yield service
        finally:
            process.terminate()
            try:
                process.wait(30)
            except subprocess.TimeoutExpired:
                process.kill()


@contextmanager
def nginx(first, second):
    """The port of a proxy that runs deploy/nginx.conf in front of two ports."""
    port = free_port()
    site = (ROOT / "deploy" / "nginx.conf").read_text()
    for old, new in ((":8001", first), (":8002", second), (":8080", port)):
        site = site.replace(old, f":{new}")
    with tempfile.TemporaryDirectory() as folder:
        kinds = "client_body", "proxy", "fastcgi", "uwsgi", "scgi"
        paths = "".join(f"{kind}_temp_path {folder};" for kind in kinds)
        config = Path(folder, "nginx.conf")
        config.write_text(
            f"daemon off; master_process off; pid {folder}/pid; events {{}}"
            f"http {{ access_log off; {paths} {site} }}"
        )
        with subprocess.Popen(["nginx", "-e", f"{folder}/log", "-c", config]) as process:
            try:
                eventually(lambda: psutil.Process(process.pid).net_connections())
                yield port
            finally:
                process.terminate()


@contextmanager
def contained(memory, **settings):
    """A service that finds a container's limit on memory. Nothing holds it to that limit."""
    with tempfile.TemporaryDirectory() as cgroup:
        Path(cgroup, "memory.max").write_text(f"{memory}\n")
        start = (
            "import pathlib; from regline import cli, settings; "
            f"settings._CGROUP = pathlib.Path({cgroup!r}); cli.main()"
        )
        with serve(command=(sys.executable, "-c", start), **settings) as service:
            yield service
