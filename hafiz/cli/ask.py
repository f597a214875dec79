"""`hafiz ask`."""

from typing import Annotated, Any, Literal

import typer

from hafiz.cli.common import (
    AsJson,
    Collection,
    Token,
    Url,
    User,
    out,
    plain,
    print_json,
    synchronous,
)
from hafiz.client import DEFAULT_URL, Failure, connect

app = typer.Typer()


@app.command()
@synchronous
async def ask(
    question: Annotated[str, typer.Argument(help="In Arabic, Persian or English.")],
    collection: Collection = "default",
    mode: Annotated[
        Literal["linear", "agentic", "adaptive"],
        typer.Option(help="One model call, every step, or further steps only when needed."),
    ] = "adaptive",
    review: Annotated[
        bool, typer.Option("--review", help="Wait for a person when an answer fails its check.")
    ] = False,
    thread: Annotated[
        str | None, typer.Option(help="A name under which to ask follow-up questions.")
    ] = None,
    url: Url = DEFAULT_URL,
    token: Token = None,
    user: User = None,
    as_json: AsJson = False,
) -> None:
    """Answer a question from the documents, with citations."""
    if not question.strip():
        raise Failure("The question is empty.")
    async with connect(url, token, user) as server:
        # The prefix keeps these threads apart from chats of the same name, whose state differs.
        thread_id = await server.thread(f"ask:{thread}" if thread else None)
        output = await server.run(
            "rag",
            {"question": question},
            thread=thread_id,
            collection=collection,
            mode=mode,
            human_review=review,
        )
        waiting = bool(output.get("__interrupt__"))
        if not thread and not waiting:  # It was only there for a review to pause on.
            await server.sdk.threads.delete(thread_id)
    if as_json:
        print_json(output)
    elif waiting:
        out.print("The answer is waiting for a person. Approve, edit or reject it: hafiz review")
    else:
        _print_answer(output)


def _print_answer(output: dict[str, Any]) -> None:
    out.print(plain(output["answer"]))
    if output["citations"]:
        out.print()
    marks: dict[str, list[str]] = {}  # passages from one place share a line
    for citation in output["citations"]:
        page = f"page {citation['page']}" if citation.get("page") else None
        copies = f"also in {', '.join(citation['also_in'])}" if "also_in" in citation else None
        place = ", ".join(filter(None, [citation["source"], page, citation.get("heading"), copies]))
        marks.setdefault(place, []).append(f"[{citation['n']}]")
    for place, each in marks.items():
        out.print(plain(f"{' '.join(each)} {place}", "cyan"))
