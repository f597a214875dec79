"""Reasons for a local server not to start. They are checked before our patches are imported."""

import json
import multiprocessing
import os
import signal
import sys
from importlib.metadata import version
from pathlib import Path

from hafiz.server import env_file

_RUNTIME = {"langgraph-api": "0.16", "langgraph-runtime-inmem": "0.36"}  # as the `local` extra


def unknown_runtime() -> str | None:
    """This package patches the runtime's internals. On another version, data could be lost."""
    for package, series in _RUNTIME.items():
        if not version(package).startswith(f"{series}."):
            return (
                f"The local server needs {package} {series}, not {version(package)}. Install Hafiz "
                "with its `local` extra: `uv sync`, or `pip install -e '.[local]'`."
            )
    return None


def check() -> None:
    """Stop `langgraph dev` with one line. `hafiz serve` has made the same checks by now."""
    if "HAFIZ_HTTP_APP" in os.environ or not (fault := unknown_runtime() or _env_file_fault()):
        return
    print(f"hafiz: {fault}", file=sys.stderr, flush=True)
    # The hot reloader has read .env already, and would start us again without the bad line.
    if (reloader := multiprocessing.parent_process()) and reloader.pid:
        os.kill(reloader.pid, signal.SIGTERM)
    sys.exit(1)


def _env_file_fault() -> str | None:
    config = Path("langgraph.json")
    name = json.loads(config.read_bytes()).get("env") if config.exists() else ".env"
    return env_file.fault(Path(name)) if isinstance(name, str) else None
