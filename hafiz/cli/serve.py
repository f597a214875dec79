"""`hafiz serve`."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def serve(
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port, on loopback.")] = 2024,
    data_dir: Annotated[
        Path | None,
        typer.Option(
            envvar="HAFIZ_DATA_DIR",
            help="Where everything is kept.",
            show_default="your user data folder",
        ),
    ] = None,
) -> None:
    """Run the local server, which keeps threads, memories and documents in SQLite."""
    from hafiz import server

    server.serve(port, data_dir)
