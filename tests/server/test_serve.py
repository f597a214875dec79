"""Starting `hafiz serve`: its config, its refusals, and running outside the checkout."""

import json
import shutil
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing

import httpx
import pytest
from filelock import FileLock

from hafiz.client import Failure
from hafiz.server import files
from hafiz.server import launch as local
from store_config.settings import settings
from tests.support.sdk import LIGHT, SECRET, assert_clients_served
from tests.support.server import ROOT, Server, free_port

pytestmark = pytest.mark.slow


def test_the_durable_config_is_langgraph_json_and_three_paths():
    durable = json.loads(json.dumps(local.durable_config()).replace(f'"{ROOT.as_posix()}', '".'))
    stock = json.loads((ROOT / "langgraph.json").read_bytes())
    assert durable["checkpointer"].pop("path").startswith("hafiz.server.")
    assert durable["store"].pop("path").startswith("hafiz.server.")
    assert durable["http"].pop("app") == "hafiz.server.app:app"
    del stock["env"], stock["http"]["app"]
    assert durable == stock


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Stand for a user's edits to langgraph.json, as in `project(store={"path": ...})`."""

    def edit(**changes):
        stock = json.loads((ROOT / "langgraph.json").read_bytes())
        (tmp_path / "langgraph.json").write_text(json.dumps(stock | changes))
        monkeypatch.setattr(local, "_PACKAGE", tmp_path / "hafiz")

    return edit


@pytest.mark.parametrize("key", ["checkpointer", "store"])
def test_a_back_end_of_the_user_s_own_is_refused_by_name(project, tmp_path, key):
    project(**{key: {"path": "./mine.py:backend"}})
    with pytest.raises(Failure, match=rf"{key}\.path.*langgraph dev"):
        local.serve(free_port(), tmp_path / "data")
    assert not (tmp_path / "data").exists()


def test_a_newer_runtime_is_refused_with_the_remedy(tmp_path, monkeypatch):
    monkeypatch.setattr("hafiz.server.startup.version", lambda package: "0.17.0")
    with pytest.raises(Failure, match=r"langgraph-api 0\.16, not 0\.17\.0.*`local` extra"):
        local.serve(free_port(), tmp_path / "data")


@pytest.mark.parametrize("path", ["./my/app.py:app", "my/app.py:app"])
def test_the_user_s_app_is_found_from_any_folder(project, tmp_path, path):
    project(http={"app": path})
    assert local.own_app() == f"{tmp_path.as_posix()}/my/app.py:app"


@pytest.fixture
def secret(monkeypatch):
    monkeypatch.setenv("HAFIZ_AUTH_SECRET", SECRET)
    settings.cache_clear()
    yield
    settings.cache_clear()


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "localhost.example"])
def test_an_open_server_listens_only_on_loopback(tmp_path, monkeypatch, host):
    monkeypatch.setattr(local, "_claimed", None)  # Whatever happens, this test binds nothing.
    with pytest.raises(Failure, match="HAFIZ_AUTH_SECRET"):
        local.serve(2, tmp_path, host)
    for loopback in ("localhost", "127.0.0.2", "::1"):
        local.check_host(loopback)


def test_a_secret_counts_only_if_langgraph_json_enforces_it(project, secret):
    local.check_host("0.0.0.0")
    project(auth=None)
    with pytest.raises(Failure, match=r"auth\.path"):
        local.check_host("0.0.0.0")


OWN_APP = """
from contextlib import asynccontextmanager
from langgraph_sdk import get_client
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.gzip import GZipMiddleware
from starlette.responses import JSONResponse
from starlette.routing import Route
from hafiz.app import routes

@asynccontextmanager
async def lifespan(app):
    app.state.greeting = "Hello"
    yield

async def hello(request):
    thread = await get_client().threads.create()
    return JSONResponse([request.app.state.greeting, thread["thread_id"]])

app = Starlette(
    routes=[Route("/hello", hello), *routes],
    middleware=[Middleware(GZipMiddleware, minimum_size=1)],
    lifespan=lifespan,
)
"""


def _overwrite(path, offset, data):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(data)


DAMAGE = {
    "header": lambda path: _overwrite(path, 0, b"something else entirely"),
    "page": lambda path: _overwrite(path, 3 * 4096, b"\xff" * 4096),
    "cut short": lambda path: path.write_bytes(path.read_bytes()[:10_000]),
    "emptied": lambda path: path.write_bytes(b""),
    "missing": lambda path: path.unlink(),
    "log": lambda path: path.with_name(f"{path.name}-wal").write_bytes(b"garbage" * 999),
}


def _contents(folder):
    return {p.name: p.read_bytes() for p in folder.glob("*.sqlite*") if not p.name.endswith("shm")}


@pytest.mark.parametrize("name", [files.THREADS, files.STORE])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_stops_the_start_and_is_left_untouched(tmp_path, name, damage):
    files.prepare(tmp_path)
    with closing(sqlite3.connect(tmp_path / name)) as db, db:
        db.execute("CREATE TABLE notes (text)")
        db.executemany("INSERT INTO notes VALUES (?)", [("word " * 50,)] * 200)
    DAMAGE[damage](tmp_path / name)
    before = _contents(tmp_path)
    with pytest.raises(Failure, match=f"{name} is damaged"):
        local.serve(free_port(), tmp_path)
    assert before.items() <= _contents(tmp_path).items()
    assert (tmp_path / name).exists() == (damage != "missing")


def test_a_taken_port_or_an_unusable_folder_is_named(tmp_path):
    with (
        socket.create_server(("127.0.0.1", 0)) as taken,
        pytest.raises(Failure, match="Cannot listen on port"),
    ):
        local.serve(taken.getsockname()[1], tmp_path)
    (tmp_path / "file").touch()
    with pytest.raises(Failure, match=r"Cannot use .*file as the data folder"):
        local.serve(free_port(), tmp_path / "file")


def test_a_background_server_holds_its_folder_until_it_is_stopped(tmp_path, configure):
    configure(**LIGHT)
    with local.running(free_port(), tmp_path / "my data") as url:
        second = Server(tmp_path).cli("serve", f"--port={free_port()}", "--data-dir=my data")
        assert httpx.get(f"{url}/ok").is_success
    assert second.returncode == 1
    assert second.stderr.count("\n") == 1
    assert "Another server is using the data folder" in second.stderr
    with pytest.raises(httpx.ConnectError):
        httpx.get(f"{url}/ok")
    assert [path.name for path in tmp_path.iterdir()] == ["my data"]


def test_a_background_server_that_never_answers_is_given_up(tmp_path, configure, monkeypatch):
    configure(**LIGHT)
    monkeypatch.setattr(local, "_START_SECONDS", 0)
    with pytest.raises(Failure, match="no answer"), local.running(free_port(), tmp_path):
        pass


def test_a_background_server_stops_when_its_parent_is_killed(tmp_path):
    server = Server(tmp_path, env=LIGHT)
    script = (
        "import os, sys; from hafiz.server.launch import running\n"
        "with running(int(sys.argv[1]), sys.argv[2]): os._exit(0)"
    )
    command = [sys.executable, "-c", script, str(server.port), tmp_path]
    subprocess.run(command, env=server.env, check=True)
    with FileLock(tmp_path / "server.lock", timeout=60), pytest.raises(httpx.ConnectError):
        httpx.get(f"{server.url}/ok")


@pytest.mark.skipif(not shutil.which("uv"), reason="builds the wheel with uv")
def test_the_wheel_serves_from_any_folder_with_its_env_file_and_the_user_s_own_app(
    tmp_path, stand_in_env
):
    site = tmp_path / "site packages"
    install = ["uv", "pip", "install", "-q", "--no-deps", "--python", sys.executable, "--target"]
    subprocess.run([*install, site, ROOT], check=True)
    installed = {each.name for each in site.iterdir() if "." not in each.name} - {"bin"}
    assert installed == {"agent", "hafiz", "hafiz_memory", "store_config"}
    server = Server(tmp_path / "home", env=stand_in_env | {"PYTHONPATH": str(site)})
    (server.home / ".env").write_text(f"HAFIZ_AUTH_SECRET={SECRET}\n")
    (site / "mine.py").write_text(OWN_APP)
    config = site / "hafiz" / "langgraph.json"
    config.write_text(
        json.dumps(json.loads(config.read_bytes()) | {"http": {"app": "./mine.py:app"}})
    )
    with server:
        hello = httpx.get(f"{server.url}/hello")
        assert (hello.json()[0], hello.headers["content-encoding"]) == ("Hello", "gzip")
        assert httpx.get(f"{server.url}/internal/debug/thread/{hello.json()[1]}").status_code == 404
        assert "401" in server.cli("say", "Hello").stderr
        token = server.cli("token", "sara").stdout.strip()
        said = server.cli("say", "Hello", "--token", token, "--json")
        assert_clients_served(server, token)
    assert json.loads(said.stdout)["reply"]
    served = json.loads((server.data_dir / "runtime" / "langgraph.json").read_bytes())
    assert served["graphs"]["assistant"]["path"].startswith(site.as_posix())
