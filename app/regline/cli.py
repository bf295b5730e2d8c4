"""The `regline` command."""

import argparse
import json
import logging
import os
import tempfile
import traceback
from contextlib import ExitStack
from datetime import UTC, datetime

import uvicorn

from regline import __version__
from regline.settings import PREFIX, BadSetting, Settings, thread_limits


class JsonFormatter(logging.Formatter):
    """For the lines of uvicorn and the libraries. An exception's message could hold data."""

    def format(self, record: logging.LogRecord) -> str:
        entry: dict[str, object] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(),
            "level": record.levelname.lower(),
            "message": record.getMessage().strip(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info and (error := record.exc_info[1]):
            frames = traceback.extract_tb(error.__traceback__)
            entry["exception"] = type(error).__name__
            entry["traceback"] = [f"{at.filename}:{at.lineno} in {at.name}" for at in frames]
        return json.dumps(entry, separators=(",", ":"))


_LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"json": {"()": f"{__name__}.JsonFormatter"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "json"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {"uvicorn": {"level": "INFO"}, "regline": {"level": "INFO"}},
}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="regline",
        description="Serve linear regression over HTTP.",
        epilog=f"Settings: {', '.join(PREFIX + name.upper() for name in Settings.model_fields)}.",
    )
    parser.add_argument("--host", default="127.0.0.1", help="the address to bind (%(default)s)")
    parser.add_argument("--port", type=int, default=8000, help="the port to bind (%(default)s)")
    parser.add_argument("--workers", type=int, default=1, help="serving processes (%(default)s)")
    parser.add_argument("--no-access-log", action="store_true", help="log no line per request")
    parser.add_argument("--version", action="version", version=__version__)
    return parser


def main() -> None:
    parser = _parser()
    arguments = parser.parse_args()
    if arguments.workers < 1:
        parser.error("--workers must be at least 1")
    if not 0 <= arguments.port <= 65535:
        parser.error("--port must be between 0 and 65535")
    try:
        settings = Settings.from_environment()
    except BadSetting as fault:
        parser.error(str(fault))

    # Workers are new processes, so the environment is how they hear of all this.
    if arguments.no_access_log:
        os.environ[PREFIX + "ACCESS_LOG"] = "false"
    os.environ["WEB_CONCURRENCY"] = str(arguments.workers)
    os.environ.update(thread_limits(arguments.workers) | os.environ)
    with ExitStack() as cleanup:
        if arguments.workers > 1:
            shared = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="regline-metrics-"))
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = shared
        uvicorn.run(
            "regline.main:create_app",
            factory=True,
            host=arguments.host,
            port=arguments.port,
            workers=arguments.workers,
            http="regline.serving.connection:Connection",
            ws="none",
            log_config=_LOGGING,
            access_log=False,  # uvicorn's own line holds the query, which is the user's text
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=75,  # past a proxy's usual 60 s, so that it is the one to close
            timeout_lame_duck=settings.lame_duck_seconds,
            timeout_graceful_shutdown=settings.shutdown_seconds,
        )
