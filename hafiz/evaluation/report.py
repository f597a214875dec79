"""The HTML report: one file with no scripts and nothing to fetch. Its charts are inline SVG."""

import math
from collections.abc import Mapping
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from hafiz.evaluation.tables import document_tables, memory_tables
from store_config.text import language

_MOST_FAILURES = 200  # For each mode; the JSON has them all


def document_report(name: str, modes: Mapping[str, Any]) -> str:
    """The tables, both charts, and each failed question beside its passages."""
    calls = max(result["llm_calls"] or 0 for result in modes.values())
    tables, most_calls = document_tables(modes), max(math.ceil(calls * 1.1), 1)
    return _render("documents", name=name, tables=tables, modes=modes, most_calls=most_calls)


def memory_report(name: str, result: Mapping[str, Any]) -> str:
    """Recall by category, and each failed question beside what was recalled and missed."""
    return _render("memory", name=name, tables=memory_tables(result), result=result)


def _render(page: str, **values: Any) -> str:
    pages = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters["direction"] = _direction
    return pages.get_template(f"{page}.html").render(most_failures=_MOST_FAILURES, **values)


def _direction(text: str) -> str:
    """A browser goes by the first letter, which is wrong for Persian that opens with "VPN"."""
    return "auto" if language(text) == "en" else "rtl"
