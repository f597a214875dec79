"""Charts, SmartArt and the text of shapes, which Word, Excel and PowerPoint store alike."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import groupby

from lxml.etree import _Element as Element
from openpyxl.styles.numbers import is_date_format
from openpyxl.utils.datetime import from_excel

from hafiz.readers import inline, tables
from hafiz.readers.equations import from_office, name
from hafiz.readers.office.number_formats import shown
from hafiz.readers.office.numbering import numeral
from hafiz.readers.office.package import Links, attribute, child, is_on
from hafiz.readers.symbols import MARKS, is_private, spelt

_STYLES = {"alphaLc": "lowerLetter", "alphaUc": "upperLetter"}
_STYLES |= {"romanLc": "lowerRoman", "romanUc": "upperRoman"}
_MOST_POINTS = 10_000


def chart(root: Element) -> str:
    """The figures behind a chart, as a table. Series need not have the same categories."""
    names, rows = [""], dict[tuple[str, int], dict[int, str]]()
    for column, series in enumerate(root.iter("{*}ser"), 1):
        names.append(series.findtext("{*}tx//{*}v", ""))
        labels, seen = _points(series, "cat", "xVal"), Counter[str]()
        for place, figure in _points(series, "val", "yVal").items():
            label = labels.get(place, "")
            seen[label] += 1
            rows.setdefault((label, seen[label] if label else place), {0: label})[column] = figure
    lines = [names, *([row.get(n, "") for n in range(len(names))] for row in rows.values())]
    table = tables.markdown(tables.grid(list(map(tables.Cell, line)) for line in lines))
    return "\n\n".join(filter(None, [*map(text_of, root.iter("{*}title")), table]))


def _points(series: Element, *kinds: str) -> dict[int, str]:
    """A series' labels or values by position. Nested labels are joined: "2024 / Spring"."""
    points: dict[int, str] = {}
    for part in series.iterchildren(*(f"{{*}}{kind}" for kind in kinds)):
        code = part.findtext(".//{*}formatCode")
        for level in part.findall(".//{*}lvl") or [part]:
            texts = {
                int(point.get("idx", 0)): _shown(point.findtext("{*}v", ""), code)
                for point in level.findall(".//{*}pt")[:_MOST_POINTS]
            }
            group = ""
            for place in sorted(points):  # an outer level names only the first point of a group
                group = texts.get(place, group)
                points[place] = f"{group} / {points[place]}"
            points = points or texts
    return points


def _shown(text: str, code: str | None) -> str:
    if not (code and re.fullmatch(r"-?[\d.]+(?:[eE]-?\d+)?", text)):
        return text
    return shown(from_excel(float(text)) if is_date_format(code) else float(text), code)


def diagram(root: Element) -> str:
    """SmartArt as an outline. Its boxes are stored in the order in which they were added."""
    texts = {point.get("modelId"): text_of(point) for point in root.iter("{*}pt")}
    links = [link for link in root.iter("{*}cxn") if link.get("type", "parOf") == "parOf"]
    below = defaultdict(list)
    for link in sorted(links, key=lambda link: int(link.get("srcOrd", 0))):
        below[link.get("srcId")].append(link.get("destId"))

    def outline(key: str | None, depth: int) -> Iterator[str]:
        if text := " ".join(texts.pop(key, "").split()):
            yield f"{'  ' * depth}- {text}"
        for each in below.pop(key, []):
            yield from outline(each, depth + bool(text))

    return "\n".join(line for key in list(texts) for line in outline(key, 0))


def text_of(shape: Element, links: Links | None = None) -> str:
    lines, counts, links = [], dict[int, int](), links or {}
    for paragraph in shape.iter("{*}p"):
        # In a table, a line break parts one entry from the next. Elsewhere it only wraps.
        wrap = "\n" if name(shape) == "tc" else " "
        runs = (inline.Run(wrap) if name(each) == "br" else _run(each, links) for each in paragraph)
        if not (text := inline.join(runs).strip()):
            continue
        depth = min(int(attribute(child(paragraph, "pPr"), "lvl") or 0), 8)
        counting = child(paragraph, "pPr", "buAutoNum")
        counts = {n: count for n, count in counts.items() if n < depth + (counting is not None)}
        if counting is not None:
            counts[depth] = counts.get(depth, int(counting.get("startAt", 1)) - 1) + 1
            label = numeral(counts[depth], _STYLES.get(counting.get("type", "")[:7], "decimal"))
            text = f"{label}. {text}"
        elif depth or is_on(paragraph, "pPr", "buChar") or _is_body(shape):
            text = f"{_bullet(paragraph)} {text}"
        lines.append("  " * depth + text)
    whole = links.get(attribute(shape.find("*/{*}cNvPr/{*}hlinkClick"), "id"), "")
    return inline.literal(inline.linked("\n".join(lines), whole))


def _bullet(paragraph: Element) -> str:
    font = attribute(child(paragraph, "pPr", "buFont"), "typeface")
    sign = spelt(font, attribute(child(paragraph, "pPr", "buChar"), "char") or "")
    return f"- {sign}" if sign in MARKS else "-"


def _is_body(shape: Element) -> bool:
    """The placeholder whose paragraphs are bullet points without saying so."""
    place = shape.find("*/{*}nvPr/{*}ph")
    return place is not None and place.get("type") is None


def _run(run: Element, links: Links) -> inline.Run:
    if name(run) == "m":
        return inline.Run("".join(map(from_office, run)))
    lift = float((attribute(child(run, "rPr"), "baseline") or "0").rstrip("%"))
    role: inline.Role = "raised" if lift > 0 else "lowered" if lift < 0 else "text"
    is_struck = attribute(child(run, "rPr"), "strike") in ("sngStrike", "dblStrike")
    # The symbol font is for private codes alone, and often stays on the words typed after one.
    latin, symbols = (attribute(child(run, "rPr", key), "typeface") for key in ("latin", "sym"))
    text = "".join(
        spelt((symbols or latin) if private else latin, "".join(chars))
        for private, chars in groupby(run.findtext("{*}t", ""), is_private)
    )
    link = links.get(attribute(child(run, "rPr", "hlinkClick"), "id"), "")
    return inline.Run(text, role, is_struck, link)
