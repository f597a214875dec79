"""`hafiz web`."""

import time
import webbrowser
from contextlib import suppress
from typing import Annotated
from urllib.parse import urlencode

import typer

from hafiz.cli.chat import Collection, Samples, local_server
from hafiz.cli.common import Token, Url, User, err, out, plain
from hafiz.client import DEFAULT_URL

app = typer.Typer()


@app.command()
def web(
    samples: Samples = False,
    collection: Collection = None,
    browser: Annotated[bool, typer.Option(help="Open the page, or only print its address.")] = True,
    url: Url = DEFAULT_URL,
    token: Token = None,
    user: User = None,
) -> None:
    """Open the chat page in your browser, starting the local server if none answers."""
    with local_server(url, token, user, samples, collection) as (url, started):
        chosen = [each for each in (("collection", collection), ("user", user)) if each[1]]
        page = f"{url.rstrip('/')}/chat?{urlencode(chosen)}".removesuffix("?")
        out.print(plain(f"Hafiz is at {page}"))
        if browser:
            webbrowser.open(page)
        if started:
            err.print("Ctrl-C stops it. Everything is kept for the next time.", style="dim")
            with suppress(KeyboardInterrupt):
                while True:
                    time.sleep(3600)  # Unlike waiting on a lock, Ctrl-C ends this on Windows too.
