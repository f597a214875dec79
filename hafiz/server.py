"""The durable local server: `langgraph dev` on a config derived from langgraph.json."""

import json
import logging
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx
from filelock import FileLock, Timeout
from platformdirs import user_data_path
from pydantic import ValidationError

from hafiz.client import Failure
from store_config.local import files
from store_config.settings import settings

_PACKAGE = Path(__file__).resolve().parent
_JOBS = 10
_TRACING = [f"LANG{name}_TRACING{v}" for name in ("SMITH", "CHAIN") for v in ("", "_V2")]
_DEFAULTS = {
    "LOG_LEVEL": "WARNING",
    "LANGGRAPH_CLI_NO_ANALYTICS": "1",
    "LANGGRAPH_NO_VERSION_CHECK": "true",
    # The stock "*" lets any web page that the user visits read an open server.
    "CORS_ALLOW_ORIGINS": "https://smith.langchain.com,https://eu.smith.langchain.com,"
    "https://agentchat.vercel.app,http://localhost:3000",
}


def durable_config() -> dict[str, Any]:
    """langgraph.json with SQLite behind it, and with paths that hold from any folder."""
    source = _PACKAGE / "langgraph.json"  # A wheel carries a copy.
    if not source.exists():
        source = _PACKAGE.parent / "langgraph.json"
    config: dict[str, Any] = _anchored(json.loads(source.read_bytes()))
    config["dependencies"] = [str(_PACKAGE.parent)]
    config.pop("env", None)  # The command line has loaded the .env of the user's folder.
    config.setdefault("checkpointer", {})["path"] = "store_config.local.saver.checkpointer"
    config.setdefault("store", {})["path"] = "store_config.local.store.store"
    config.setdefault("http", {})["app"] = "store_config.local.app:app"
    return config


def _anchored(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _anchored(item) for key, item in value.items()}
    if isinstance(value, str) and value.startswith("./"):
        return _PACKAGE.parent.as_posix() + value[1:]
    return value


def serve(port: int, data_dir: Path | None = None) -> None:
    """Run the server in this process until it is stopped, so one signal always reaches it."""
    from langgraph_cli.cli import dev

    folder = _folder(data_dir)
    with _claimed(folder, port):
        _prepare(folder)
        # The runtime reads and writes pickles under its working directory. It gets an empty one.
        scratch = folder / "runtime"
        shutil.rmtree(scratch / ".langgraph_api", ignore_errors=True)
        scratch.mkdir(exist_ok=True)
        (scratch / "langgraph.json").write_text(json.dumps(durable_config(), indent=2))
        os.environ.update(_environment(), HAFIZ_DATA_DIR=str(folder))
        os.chdir(scratch)
        url = f"http://127.0.0.1:{port}"
        print(f"API     {url}\nStudio  https://smith.langchain.com/studio/?baseUrl={url}")
        print(f"Data    {folder}", flush=True)
        # Its banner says that nothing is kept, and it warns that nothing expires. Neither holds.
        for name in ("langgraph_api.cli", "langgraph_api._checkpointer._adapter"):
            logging.getLogger(name).setLevel(logging.ERROR)
        options = f"--port {port} --n-jobs-per-worker {_JOBS} --no-reload --no-browser"
        dev.main(options.split(), standalone_mode=False)


@contextmanager
def running(port: int, data_dir: Path | None = None) -> Iterator[str]:
    """Run the server in the background, logging to its data folder, and yield its URL."""
    folder = _folder(data_dir)
    with _claimed(folder, port):  # Here, where the user sees a refusal or a progress bar.
        _prepare(folder)
    url = f"http://127.0.0.1:{port}"
    command = [sys.executable, "-P", "-m", __name__, str(port), str(folder)]
    log = folder / files.LOG
    log.unlink(missing_ok=True)
    with log.open("ab") as output:
        # In a session of its own, so that Ctrl-C in the chat does not reach it first.
        process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=output, stderr=output, start_new_session=True
        )
    try:
        while not _answers(url):
            if process.poll() is not None:
                raise Failure(f"The server did not start. The cause is in {log}")
            time.sleep(0.1)
        yield url
    finally:
        process.terminate()
        try:
            process.communicate(timeout=15)
        except subprocess.TimeoutExpired:
            process.kill()  # Safe: whatever finished is already on disk.


def _environment() -> dict[str, str]:
    """The defaults, for whatever the user has left unset or empty."""
    defaults = dict(_DEFAULTS)
    # The platform would take a LangSmith key alone as consent to send it every conversation.
    if not any(os.environ.get(name) for name in _TRACING):
        defaults |= dict.fromkeys(_TRACING, "false")
    return {name: value for name, value in defaults.items() if not os.environ.get(name)}


def _folder(data_dir: Path | None) -> Path:
    chosen = data_dir or os.environ.get("HAFIZ_DATA_DIR") or user_data_path("hafiz")
    return Path(chosen).expanduser().resolve()


@contextmanager
def _claimed(folder: Path, port: int) -> Iterator[None]:
    """Hold the folder's lock, which the system releases however the process ends."""
    lock = FileLock(folder / "server.lock", timeout=0)
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise Failure(f"Another server is using the data folder {folder}") from None
    except OSError as error:
        raise Failure(f"Cannot use {folder} as the data folder: {error.strerror}") from None
    try:
        try:  # `langgraph dev` would quietly move to another port.
            socket.create_server(("127.0.0.1", port)).close()
        except OSError as error:
            raise Failure(f"Cannot listen on port {port}: {error.strerror}") from None
        yield
    finally:
        lock.release()


def _prepare(folder: Path) -> None:
    """Check the settings and the data, and fetch the local models the first time."""
    from store_config import encoders

    # The server works in another folder, so a model's folder needs its full path.
    for name in ("HAFIZ_EMBEDDINGS", "HAFIZ_RERANKER"):
        if os.environ.get(name) and Path(os.environ[name]).is_dir():
            os.environ[name] = str(Path(os.environ[name]).resolve())
    settings.cache_clear()
    try:
        files.prepare(folder)
        encoders.prepare()
    except ValidationError as error:
        fault = error.errors()[0]
        raise Failure(f"HAFIZ_{str(fault['loc'][0]).upper()}: {fault['msg']}") from None
    except (files.DataError, RuntimeError) as error:
        raise Failure(error) from None


def _answers(url: str) -> bool:
    try:
        return httpx.get(f"{url}/ok", trust_env=False).is_success
    except httpx.TransportError:
        return False


def _stop_with_parent() -> None:
    """The pipe closes however the parent ends, so no server is left behind holding the folder."""
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    serve(int(sys.argv[1]), Path(sys.argv[2]))
