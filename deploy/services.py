"""PostgreSQL, Redis and Aegra on loopback, without Docker. The programs must be on PATH."""

import os
import secrets
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from deploy.processes import HOST, free_ports, listening, running

ROOT = Path(__file__).parent.parent


@contextmanager
def databases(folder: Path) -> Iterator[dict[str, str]]:
    """Start both on free ports, with their data in a folder. Yield the settings to reach them."""
    for program in ("initdb", "postgres", "pg_isready", "redis-server"):
        if shutil.which(program) is None:
            raise SystemExit(f"{program} is not on PATH: see docs/deployment.md.")
    folder.mkdir(parents=True, exist_ok=True)
    # Loopback is open to every user of the machine, so both get a password.
    secret = folder / "password"
    if not secret.exists():
        secret.touch(0o600)
        secret.write_text(secrets.token_hex(16))
    password = secret.read_text()
    sql_port, redis_port = free_ports(2)
    with _postgres(folder, sql_port, secret), _redis(folder, redis_port, password):
        yield {
            "DATABASE_URL": f"postgresql://hafiz:{password}@{HOST}:{sql_port}/postgres",
            "REDIS_URL": f"redis://:{password}@{HOST}:{redis_port}/0",
        }


def aegra(
    port: int, env: Mapping[str, str], log: Path, factory: str = "deploy.server:create_app"
) -> AbstractContextManager[subprocess.Popen[bytes]]:
    """One server process. Start the next only when this one is up: it creates the tables."""
    return running(
        [sys.executable, "-m", "uvicorn", "--factory", factory, "--host", HOST, "--port", port],
        log=log,
        ready=lambda: listening(port),
        env={**os.environ, **env},
        cwd=ROOT,
    )


def _postgres(folder: Path, port: int, secret: Path) -> AbstractContextManager[object]:
    data = folder / "postgres"
    data.mkdir(0o700, exist_ok=True)
    options: dict[str, Any] = {"cwd": data}
    if os.geteuid() == 0:  # PostgreSQL refuses to run as root
        options["user"] = "nobody"
        shutil.chown(data, "nobody")
        shutil.chown(secret, "nobody")
    if not (data / "PG_VERSION").exists():
        initdb = ["initdb", "-D", str(data), "-U", "hafiz", "-E", "UTF8", "--locale=C"]
        login = ["--auth=scram-sha-256", f"--pwfile={secret}"]
        subprocess.run([*initdb, *login], check=True, stdout=subprocess.DEVNULL, **options)
    probe = ["pg_isready", "-q", "-h", HOST, "-p", str(port)]
    return running(
        ["postgres", "-D", data, "-h", HOST, "-p", port, "-k", "", "-N", 300],
        log=folder / "postgres.log",
        ready=lambda: subprocess.run(probe).returncode == 0,
        stop=signal.SIGINT,  # its fast shutdown, which does not wait for clients
        **options,
    )


def _redis(folder: Path, port: int, password: str) -> AbstractContextManager[object]:
    """It keeps nothing on disk: every queued run is also a row in PostgreSQL."""
    config = folder / "redis.conf"
    config.touch(0o600)
    config.write_text(f'bind {HOST}\nport {port}\nrequirepass {password}\nsave ""\n')
    return running(
        ["redis-server", config],
        log=folder / "redis.log",
        ready=lambda: listening(port),
        cwd=folder,
    )
