"""`hafiz ingest` and `hafiz docs`."""

import json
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
    from hafiz.ingestion.upload import Report

app = typer.Typer()
docs = typer.Typer(
    help="List or remove documents, set their readers, or see how a file is read.",
    no_args_is_help=True,
)
app.add_typer(docs, name="docs")


@app.command()
@synchronous
async def ingest(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(
            help="Files or folders: PDF, Office, HTML, Markdown, text, CSV or pictures."
        ),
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
    watch: Annotated[
        bool, typer.Option("--watch", help="Keep following these paths, until Ctrl-C.")
    ] = False,
    file_dates: Annotated[
        bool,
        typer.Option("--file-dates", help="Date an undated document by its file's last change."),
    ] = False,
    replace: Annotated[
        bool,
        typer.Option("--replace", help="Replace documents of the same name from another folder."),
    ] = False,
) -> None:
    """Add documents, or bring them up to date. Only what changed is embedded again."""
    from hafiz.ingestion import upload, watching

    paths = [*(paths or []), *([HANDBOOK] if samples else [])]
    if not paths and (watch or not reembed):
        raise Failure("Name the files or folders to ingest, or try: hafiz ingest --samples")
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    async with connect(url, token, user) as server:
        seen = watching.snapshot(paths) if watch else {}
        with Progress(*columns, console=err, transient=True, disable=not err.is_terminal) as bar:
            task = bar.add_task("Ingesting", total=None)
            if watch and not seen:  # an empty folder is worth watching
                report = await upload.update(server, {}, collection=collection, reembed=reembed)
            else:
                report = await upload.ingest(
                    server,
                    paths,
                    collection=collection,
                    prune=prune,
                    replace=replace,
                    reembed=reembed,
                    file_dates=file_dates,
                    progress=lambda done, total: bar.update(task, completed=done, total=total),
                )
        _print_report(report, as_json, one_line=watch)
        err.print(
            plain(f"The collection {collection!r} can be read by {_audience(report.readers)}.")
        )
        if watch:
            err.print("Watching for changes. Press Ctrl-C to stop.")
            async for news in watching.follow(server, paths, seen, collection, file_dates):
                if isinstance(news, Failure):
                    err.print(plain(f"{news} Still watching.", "yellow"))
                else:
                    _print_report(news, as_json, one_line=True)
    if paths and not report.stored:
        raise Failure("No file could be ingested.")


def _print_report(report: "Report", as_json: bool, *, one_line: bool) -> None:
    if as_json:
        if one_line:  # so that a program can follow
            print(json.dumps(asdict(report)), flush=True)
        else:
            print_json(asdict(report))
        return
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
        table = Table(
            Column("Source", overflow="fold"), "Date", Column("Passages", justify="right")
        )
        for entry in catalog:
            table.add_row(
                plain(entry["source"]), plain(entry.get("date") or ""), str(entry["passages"])
            )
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


@docs.command()
@synchronous
async def readers(
    names: Annotated[
        list[str] | None, typer.Argument(help="User names, and role:NAME. None shows the list.")
    ] = None,
    everyone: Annotated[bool, typer.Option("--everyone", help="Take the list away.")] = False,
    admins: Annotated[bool, typer.Option("--admins", help="Nobody but the admins.")] = False,
    collection: Collection = "default",
    url: Url = DEFAULT_URL,
    token: Token = None,
    user: User = None,
    as_json: AsJson = False,
) -> None:
    """Show or set who may read a collection, beside the admins."""
    if bool(names) + everyone + admins > 1:
        raise Failure("Give names, --everyone or --admins, and only one of these.")
    wanted = ["*"] if everyone else [] if admins else names or None
    async with connect(url, token, user) as server:
        output = await server.run("ingest", {"set_readers": wanted}, collection=collection)
    if as_json:
        print_json({key: output[key] for key in ("readers", "limited_to") if key in output})
        return
    out.print(
        plain(f"The collection {collection!r} can be read by {_audience(output['readers'])}.")
    )
    if "limited_to" in output:
        out.print(
            plain(f"HAFIZ_COLLECTION_READERS limits that to {_audience(output['limited_to'])}.")
        )
    elif everyone and output["readers"] is not None:
        out.print("That list is in HAFIZ_COLLECTION_READERS, which only the operator can change.")


def _audience(readers: list[str] | None) -> str:
    return "every user" if readers is None else ", ".join([*readers, "admins"])


@docs.command()
def show(
    file: Annotated[Path, typer.Argument(help="A file on this machine.")],
    as_json: AsJson = False,
    # No server is asked, but a script may give every command the same options.
    collection: Annotated[str, typer.Option(hidden=True)] = "",
    url: Annotated[str, typer.Option(hidden=True)] = "",
    token: Annotated[str, typer.Option(hidden=True)] = "",
    user: Annotated[str, typer.Option(hidden=True)] = "",
) -> None:
    """Print what is understood of a file, passage by passage. Nothing is stored."""
    from hafiz.ingestion.sources import Skipped, date_of, read
    from hafiz.splitting import split

    if not file.exists() or file.is_dir():
        raise Failure(f"No such file: {file}. Give the path of one file on this machine.")
    document = read(file.name, [file])
    if isinstance(document, Skipped):
        raise Failure(f"{file}: {document.reason}")
    date, passages = date_of(file, document.text), split(document.text)
    if as_json:
        about = {"source": document.source, "date": date, "warning": document.warning}
        print_json(about | {"passages": [passage._asdict() for passage in passages]})
        return
    for n, (text, heading, page) in enumerate(passages, 1):
        place = ", ".join(filter(None, [f"page {page}" if page else "", heading]))
        out.print(plain(f"[{n}] {place}".strip(), "bold"), plain(f"{text}\n"), sep="\n")
    if document.warning:
        out.print(plain(f"Partly read: {document.warning}", "yellow"))
    count = f"{len(passages)} passage{'s' * (len(passages) != 1)}"
    out.print(f"{count}, {f'dated {date}' if date else 'with no date'}.")
