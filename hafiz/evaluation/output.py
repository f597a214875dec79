"""Where results go: progress and notes to stderr, tables or JSON to stdout, the report to disk."""

import json
from collections.abc import Sequence
from pathlib import Path

from rich import box, table

from hafiz.cli.common import err, out, plain
from hafiz.client import Failure
from hafiz.evaluation.experiment import Json
from hafiz.evaluation.tables import Table
from store_config.text import printable


def print_tables(tables: Sequence[Table]) -> None:
    for each in tables:
        first, *others = each.header
        columns = (table.Column(name, justify="right") for name in others)
        drawn = table.Table(first, *columns, box=box.SIMPLE_HEAD)
        for row in each.rows:
            drawn.add_row(*map(plain, row))
        out.print(plain(each.title, "bold"), drawn, plain(f"{each.note}\n", "dim"), sep="\n")


def save(path: Path | None, result: Json) -> None:
    """The JSON of a run, for a later one to be compared with."""
    try:
        if path:
            path.write_text(json.dumps(result, indent=1), encoding="utf-8")
            err.print(plain(f"Saved: {path}"))
    except OSError as error:
        raise Failure(f"Cannot save the run to {path}: {error.strerror}.") from None


def write_report(path: Path, page: str) -> None:
    try:
        path.write_text(printable(page), encoding="utf-8")
    except OSError as error:
        raise Failure(f"Cannot write the report to {path}: {error.strerror}.") from None
    err.print(plain(f"Report: {path}"))


def tell_failures(rows: Sequence[Json]) -> None:
    """Some failed runs are part of the result. If all failed, nothing was measured."""
    errors = [row["error"] for row in rows if row["error"]]
    if len(errors) == len(rows):
        raise Failure(f"Every run failed. The first: {errors[0]}")
    if errors:
        note = f"{len(errors)} of {len(rows)} runs failed and count as wrong. The first: "
        err.print(plain(note + errors[0], "yellow"))
