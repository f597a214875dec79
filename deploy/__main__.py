"""`python -m deploy`: the whole self-hosted stack in the foreground, without Docker."""

import signal
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Annotated

import typer
from dotenv import load_dotenv

from deploy.processes import HOST, listening
from deploy.services import ROOT, aegra, databases
from store_config.encoders import prepare


def main(
    data_dir: Annotated[Path, typer.Argument(help="Where the database and the logs are kept.")],
    port: Annotated[int, typer.Option(help="The first server's port; the rest follow it.")] = 2026,
    processes: Annotated[int, typer.Option(min=1, help="How many servers to start.")] = 1,
) -> None:
    """Start PostgreSQL, Redis and Aegra on loopback. Ctrl-C stops them all."""
    load_dotenv(ROOT / ".env")
    ports = range(port, port + processes)
    if taken := [each for each in ports if listening(each)]:
        raise SystemExit(f"Port {taken[0]} is in use: choose another with --port.")
    prepare()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        env = stack.enter_context(databases(data_dir.resolve()))
        servers = []
        for each in ports:
            servers.append(stack.enter_context(aegra(each, env, data_dir / f"aegra-{each}.log")))
            print(f"Serving on http://{HOST}:{each}", flush=True)
        while any(server.poll() is None for server in servers):
            time.sleep(1)
        raise SystemExit(f"Every server has stopped. Their logs are in {data_dir}.")


if __name__ == "__main__":
    typer.run(main)
