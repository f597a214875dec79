"""Starting `hafiz serve`, which is `langgraph dev` on a config derived from langgraph.json."""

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
from contextlib import contextmanager, suppress
from ipaddress import ip_address
from pathlib import Path
from typing import Any

import httpx
from filelock import FileLock, Timeout
from platformdirs import user_data_path
from pydantic import ValidationError

from hafiz.client import Failure
from hafiz.server import files, startup
from store_config.auth.tokens import check_provider
from store_config.settings import settings

_PACKAGE = Path(__file__).resolve().parents[1]
_BACK_ENDS = {
    "checkpointer": "hafiz.server.saver.checkpointer",
    "store": "hafiz.server.store.store",
}
_LOOPBACK = "127.0.0.1"
_START_SECONDS = 300  # The models are fetched before this starts to count.
_PARENT_LOCK = "parent.lock"
_TRACING = [f"LANG{name}_TRACING{v}" for name in ("SMITH", "CHAIN") for v in ("", "_V2")]
_DEFAULTS = {
    "LOG_LEVEL": "WARNING",
    "LANGGRAPH_CLI_NO_ANALYTICS": "1",
    "LANGGRAPH_NO_VERSION_CHECK": "true",
}


def serve(port: int, data_dir: Path | None = None, host: str = _LOOPBACK) -> None:
    """Run the server in this process until it is stopped, so one signal always reaches it."""
    from langgraph_cli.cli import dev

    check_host(host)
    config, folder = durable_config(), _folder(data_dir)
    with _claimed(folder, port, host):
        _prepare(folder)
        # The runtime reads and writes pickles under its working directory. It gets an empty one.
        scratch = folder / "runtime"
        shutil.rmtree(scratch / ".langgraph_api", ignore_errors=True)
        scratch.mkdir(exist_ok=True)
        (scratch / "langgraph.json").write_text(json.dumps(config, indent=2))
        os.environ.update(_environment(), HAFIZ_DATA_DIR=str(folder), HAFIZ_HTTP_APP=own_app())
        os.chdir(scratch)
        url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        print(f"Chat    {url}/chat")
        print(f"API     {url}\nStudio  https://smith.langchain.com/studio/?baseUrl={url}")
        print(f"Data    {folder}", flush=True)
        # Its banner says that nothing is kept, and it warns that nothing expires. Neither holds.
        for name in ("langgraph_api.cli", "langgraph_api._checkpointer._adapter"):
            logging.getLogger(name).setLevel(logging.ERROR)
        jobs = settings().max_server_runs
        _allow_open_files(1024 + 4 * jobs)
        options = f"--port {port} --n-jobs-per-worker {jobs} --no-reload --no-browser"
        dev.main(["--host", host, *options.split()], standalone_mode=False)


@contextmanager
def running(port: int, data_dir: Path | None = None) -> Iterator[str]:
    """Run the server in the background, logging to its data folder, and yield its URL."""
    durable_config()
    folder = _folder(data_dir)
    with _claimed(folder, port):  # In this process, so the user sees an error or a progress bar.
        _prepare(folder)
    url = f"http://127.0.0.1:{port}"
    command = [sys.executable, "-P", "-m", __name__, str(port), str(folder)]
    log = folder / files.LOG
    log.unlink(missing_ok=True)
    parent = _lock(folder, _PARENT_LOCK)
    with log.open("ab") as output:
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, **_detached()
        )
    deadline = time.monotonic() + _START_SECONDS
    try:
        while not _answers(url):
            if process.poll() is not None:
                raise Failure(f"The server did not start. The cause is in {log}")
            if time.monotonic() > deadline:
                raise Failure(f"The server gave no answer in {_START_SECONDS} s. See {log}")
            time.sleep(0.1)
        yield url
    finally:
        process.terminate()
        try:
            process.wait(15)
        except subprocess.TimeoutExpired:
            process.kill()  # Safe: whatever finished is already on disk.
        parent.release()


def _allow_open_files(count: int) -> None:
    """Each run holds sockets to its client and its model, and macOS allows 256 by default."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = count if hard == resource.RLIM_INFINITY else min(count, hard)
        if 0 <= soft < wanted:
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def _detached() -> dict[str, Any]:
    """Popen's options for a process that Ctrl-C in the chat does not reach."""
    if sys.platform == "win32":  # It ignores start_new_session.
        return {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
    return {"start_new_session": True}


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
def _claimed(folder: Path, port: int, host: str = _LOOPBACK) -> Iterator[None]:
    """Hold the folder's lock, which the system releases however the process ends."""
    lock = _lock(folder, "server.lock")
    try:
        try:  # `langgraph dev` would quietly move to another port.
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            socket.create_server((host, port), family=family).close()
        except OSError as error:
            raise Failure(f"Cannot listen on port {port} of {host}: {error.strerror}") from None
        yield
    finally:
        lock.release()


def _lock(folder: Path, name: str) -> FileLock:
    lock = FileLock(folder / name, timeout=0)
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise Failure(f"Another server is using the data folder {folder}") from None
    except OSError as error:
        raise Failure(f"Cannot use {folder} as the data folder: {error.strerror}") from None
    return lock


def _prepare(folder: Path) -> None:
    """Check the settings and the data, and fetch the local models the first time."""
    from store_config import encoders

    if fault := startup.unknown_runtime():
        raise Failure(fault)
    # The server works in another folder, so a model's folder needs its full path.
    for name in ("HAFIZ_EMBEDDINGS", "HAFIZ_RERANKER"):
        if os.environ.get(name) and Path(os.environ[name]).is_dir():
            os.environ[name] = str(Path(os.environ[name]).resolve())
    settings.cache_clear()
    try:
        files.prepare(folder)
        check_provider()
        encoders.prepare()
    except ValidationError as error:
        wrong = error.errors()[0]
        raise Failure(f"HAFIZ_{str(wrong['loc'][0]).upper()}: {wrong['msg']}") from None
    except (files.DataError, RuntimeError, ValueError) as error:
        raise Failure(error) from None


def _answers(url: str) -> bool:
    try:
        return httpx.get(f"{url}/ok", trust_env=False).is_success
    except httpx.TransportError:
        return False


def _stop_with_parent(folder: Path) -> None:
    """Stop this server once the process that started it has ended, however that ended.

    It waits for the parent's lock. Waiting on a pipe would hang the import of numpy on Windows.
    """
    with FileLock(folder / _PARENT_LOCK).acquire(poll_interval=0.5):
        os.kill(os.getpid(), signal.SIGTERM)


def durable_config() -> dict[str, Any]:
    """langgraph.json with SQLite behind it, and with paths that hold from any folder."""
    config = _project()
    config["dependencies"] = [str(_PACKAGE.parent)]
    config.pop("env", None)  # The command line has loaded the .env of the user's folder.
    for key, path in _BACK_ENDS.items():
        if config.setdefault(key, {}).setdefault("path", path) != path:
            raise Failure(
                f"langgraph.json sets {key}.path, but `hafiz serve` keeps its data in SQLite. "
                f"Remove {key}.path, or run `langgraph dev`, which uses it."
            )
    config.setdefault("http", {})["app"] = "hafiz.server.app:app"
    return config


def own_app() -> str:
    """langgraph.json's `http.app`, if any, which hafiz/server/app.py builds on."""
    path: str = _project().get("http", {}).get("app", "")
    return (_PACKAGE.parent / path).as_posix() if ".py:" in path else path


def check_host(host: str) -> None:
    """Refuse to be reached from other machines unless every caller needs a token."""
    if _is_loopback(host):
        return
    if not settings().auth_enabled:
        raise Failure(
            f"Anyone who reaches {host or 'this machine'} could read every conversation. "
            "Set HAFIZ_AUTH_SECRET or HAFIZ_AUTH_JWKS_URL first."
        )
    if not (_project().get("auth") or {}).get("path"):
        raise Failure(f"To listen on {host}, langgraph.json needs auth.path.")


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _project() -> dict[str, Any]:
    source = _PACKAGE / "langgraph.json"  # A wheel carries a copy.
    if not source.exists():
        source = _PACKAGE.parent / "langgraph.json"
    config: dict[str, Any] = _anchored(json.loads(source.read_bytes()))
    return config


def _anchored(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _anchored(item) for key, item in value.items()}
    if isinstance(value, str) and value.startswith("./"):
        return _PACKAGE.parent.as_posix() + value[1:]
    return value


if __name__ == "__main__":
    _port, _data = int(sys.argv[1]), Path(sys.argv[2])
    threading.Thread(target=_stop_with_parent, args=[_data], daemon=True).start()
    serve(_port, _data)
