"""The HTML report: one file with no scripts and nothing to fetch. Its charts are inline SVG."""

import math
from collections.abc import Mapping
from datetime import date
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from hafiz.evaluation import conclusion
from hafiz.evaluation.tables import Table, document_tables, memory_tables
from store_config.text import language

_MOST_FAILURES = 200  # For each mode; the JSON has them all
_OUTCOMES = (
    "Right is an answer that cites a relevant passage and shares words with the reference, or "
    "declining where the documents have no answer. A failed run ended in an error or a timeout: "
    "it says nothing about the answers, but every quality metric counts it as a miss."
)


def document_report(name: str, modes: Mapping[str, Any]) -> str:
    """The conclusion, the tables, both charts, and each missed question beside its passages."""
    calls = max(result["llm_calls"] or 0 for result in modes.values())
    counts = [conclusion.outcomes(result) for result in modes.values()]
    rows = [[outcome, *(str(each[outcome]) for each in counts)] for outcome in conclusion.OUTCOMES]
    return _render(
        "documents",
        name=name,
        model=next(iter(modes.values()))["setup"]["model"],
        conclusion=conclusion.about_documents(modes),
        outcomes=Table("Outcomes", ["Questions", *modes], rows, _OUTCOMES),
        tables=document_tables(modes),
        modes=modes,
        most_calls=max(math.ceil(calls * 1.1), 1),
    )


def memory_report(name: str, result: Mapping[str, Any], model: str | None) -> str:
    """Recall by category, and each missed question beside what was recalled."""
    tables, said = memory_tables(result), conclusion.about_memory(result)
    return _render("memory", name=name, model=model, conclusion=said, tables=tables, result=result)


def _render(page: str, **values: Any) -> str:
    pages = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters["direction"] = _direction
    labels = {
        cell for table in values["tables"] for row in (table.header, *table.rows) for cell in row
    }
    values["meanings"] = {k: v for k, v in conclusion.MEANINGS.items() if k in labels}
    values["date"] = date.today().isoformat()
    return pages.get_template(f"{page}.html").render(most_failures=_MOST_FAILURES, **values)


def _direction(text: str) -> str:
    """A text's `dir`. A browser goes by the first letter, which misleads if that is in "VPN"."""
    return "auto" if language(text) == "en" else "rtl"
