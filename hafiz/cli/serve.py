"""`hafiz serve`."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def serve(
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port to listen on.")] = 2024,
    data_dir: Annotated[
        Path | None,
        typer.Option(
            envvar="HAFIZ_DATA_DIR",
            help="Where everything is kept.",
            show_default="your user data folder",
        ),
    ] = None,
    host: Annotated[
        str, typer.Option(help="The address. Any but loopback needs authentication to be on.")
    ] = "127.0.0.1",
) -> None:
    """Run the local server, which keeps threads, memories and documents in SQLite."""
    from hafiz.server import launch

    launch.serve(port, data_dir, host)
