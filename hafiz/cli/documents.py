"""`hafiz ingest` and `hafiz docs`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.progress import MofNCompleteColumn, Progress
from rich.table import Column, Table

from hafiz.cli.common import (
    AsJson,
    Collection,
    Token,
    Url,
    User,
    err,
    out,
    plain,
    print_json,
    synchronous,
)
from hafiz.client import DEFAULT_URL, Failure, connect
from hafiz.samples import HANDBOOK

if TYPE_CHECKING:
    from hafiz.readers.upload import Report

app = typer.Typer()
docs = typer.Typer(help="List or remove ingested documents.", no_args_is_help=True)
app.add_typer(docs, name="docs")


@app.command()
@synchronous
async def ingest(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(help="Markdown, text, PDF, DOCX, HTML or CSV files, or folders of them."),
    ] = None,
    collection: Collection = "default",
    prune: Annotated[
        bool, typer.Option("--prune", help="Remove documents that are not among these files.")
    ] = False,
    reembed: Annotated[
        bool, typer.Option("--reembed", help="Embed the collection again, for a new embedder.")
    ] = False,
    samples: Annotated[
        bool, typer.Option("--samples", help="Add a small handbook in three languages.")
    ] = False,
    url: Url = DEFAULT_URL,
    token: Token = None,
    user: User = None,
    as_json: AsJson = False,
) -> None:
    """Add documents, or bring them up to date. Only what changed is embedded again."""
    from hafiz.readers import upload

    paths = [*(paths or []), *([HANDBOOK] if samples else [])]
    if not paths and not reembed:
        raise Failure("Name the files or folders to ingest, or try: hafiz ingest --samples")
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    async with connect(url, token, user) as server:
        with Progress(*columns, console=err, transient=True, disable=not err.is_terminal) as bar:
            task = bar.add_task("Ingesting", total=None)
            report = await upload.ingest(
                server,
                paths,
                collection=collection,
                prune=prune,
                reembed=reembed,
                progress=lambda done, total: bar.update(task, completed=done, total=total),
            )
    if as_json:
        print_json(asdict(report))
    else:
        _print_report(report)
    if paths and not report.stored:
        raise Failure("No file could be ingested.")


def _print_report(report: "Report") -> None:
    if report.reembedded:
        out.print(f"Embedded {report.reembedded:,} passages again.")
    for source in report.removed:
        out.print(plain(f"Removed {source}"))
    for label, notes in (("Partly read", report.warnings), ("Skipped", report.skipped)):
        for note in notes:
            out.print(plain(f"{label} {note['source']}: {note['reason']}", "yellow"))
    outcomes = ("added", "changed", "unchanged", "removed", "skipped")
    out.print(", ".join(f"{len(getattr(report, name))} {name}" for name in outcomes) + ".")


@docs.command("list")
@synchronous
async def list_documents(
    collection: Collection = "default",
    url: Url = DEFAULT_URL,
    token: Token = None,
    user: User = None,
    as_json: AsJson = False,
) -> None:
    """Show the documents in a collection."""
    async with connect(url, token, user) as server:
        catalog = (await server.run("ingest", {}, collection=collection))["catalog"]
    if as_json:
        print_json(catalog)
    elif not catalog:
        out.print(plain(f"The collection {collection!r} is empty. Add to it with: hafiz ingest"))
    else:
        table = Table(Column("Source", overflow="fold"), Column("Passages", justify="right"))
        for entry in catalog:
            table.add_row(plain(entry["source"]), str(entry["passages"]))
        out.print(table)


@docs.command()
@synchronous
async def remove(
    sources: Annotated[list[str], typer.Argument(help="Names as hafiz docs list shows them.")],
    collection: Collection = "default",
    url: Url = DEFAULT_URL,
    token: Token = None,
    user: User = None,
    as_json: AsJson = False,
) -> None:
    """Remove documents, so that they are never cited again."""
    async with connect(url, token, user) as server:
        catalog = (await server.run("ingest", {}, collection=collection))["catalog"]
        if unknown := sorted(set(sources) - {entry["source"] for entry in catalog}):
            names = ", ".join(unknown)
            raise Failure(f"Not in {collection!r}: {names}. Nothing was removed.")
        removed = (await server.run("ingest", {"remove": sources}, collection=collection))[
            "removed"
        ]
    if as_json:
        print_json({"removed": removed})
    else:
        out.print(plain("\n".join(f"Removed {source}" for source in removed)))
