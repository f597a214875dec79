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

from hafiz import server as local
from hafiz.client import Failure
from store_config.local import files
from tests.server.support import LIGHT, SECRET
from tests.support.server import ROOT, Server, free_port

pytestmark = pytest.mark.slow


def test_the_durable_config_is_langgraph_json_and_three_paths():
    durable = json.loads(json.dumps(local.durable_config()).replace(f'"{ROOT.as_posix()}', '".'))
    stock = json.loads((ROOT / "langgraph.json").read_bytes())
    assert durable["checkpointer"].pop("path").startswith("store_config.local.")
    assert durable["store"].pop("path").startswith("store_config.local.")
    assert durable["http"].pop("app").startswith("store_config.local.")
    del stock["env"], stock["http"]["app"]
    assert durable == stock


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


@pytest.mark.skipif(not shutil.which("uv"), reason="builds the wheel with uv")
def test_the_wheel_serves_from_any_folder_with_that_folder_s_env_file(tmp_path):
    site = tmp_path / "site packages"
    install = ["uv", "pip", "install", "-q", "--no-deps", "--python", sys.executable, "--target"]
    subprocess.run([*install, site, ROOT], check=True)
    server = Server(tmp_path / "home", env={"PYTHONPATH": str(site)})
    (server.home / ".env").write_text(f"HAFIZ_AUTH_SECRET={SECRET}\n")
    with server:
        assert "401" in server.cli("say", "Hello").stderr
        token = server.cli("token", "sara").stdout.strip()
        said = server.cli("say", "Hello", "--token", token, "--json")
    assert json.loads(said.stdout)["reply"]
    served = json.loads((server.data_dir / "runtime" / "langgraph.json").read_bytes())
    assert served["graphs"]["assistant"]["path"].startswith(site.as_posix())
