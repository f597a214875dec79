"""HTML elements as Markdown: the structure without the decoration, which would get into quotes."""

import re
from collections.abc import Iterator

from lxml import etree
from lxml.etree import _Element as Element

from hafiz.readers import equations, inline, tables
from hafiz.readers.base import MAX_CHARACTERS, Unreadable, within_limit
from hafiz.readers.inline import Run
from hafiz.readers.symbols import family, spelt

_BLOCKS = re.compile(
    "p|div|section|article|aside|header|footer|main|blockquote|figure|figcaption|details|form"
    "|fieldset|legend|address|center|hr|dl|dd|caption|li|td|th|tr|pre"
)
_QUESTIONS = ("button", "summary", "dt")  # each stays in one paragraph with what follows it
_KEEP_ON = "\v"
_INDENT = "\x1f"  # a space that tidying leaves alone
_SHIFT = re.compile(r"vertical-align:\s*(sup|sub)")
_FONT = re.compile(r"(?<![\w-])font-family:([^;]+)")

Written = dict[Element, list[Run]]


def write(root: Element, notes: dict[Element, Element], struck: set[Element]) -> str:
    texts = {note: _walk(note, {}, struck) for note in set(notes.values())}
    within_limit(texts[note] for note in notes.values())
    marks = {mark: [Run(texts[note], "note")] for mark, note in notes.items()}
    return _walk(root, marks | {note: [] for note in texts}, struck).replace(_INDENT, " ")


def _walk(root: Element, given: Written, struck: set[Element]) -> str:
    """Children are written before their parent, in a loop: recursion would fail on deep pages."""
    written: Written = {}
    work = 0
    for _, element in etree.iterwalk(root):
        runs = given[element] if element in given else _element(element, written, struck)
        written[element] = runs
        # Each list or table goes over the text within it once more.
        work += len(runs) + (len(runs[0].text) if len(runs) == 1 else 0)
        if work > 25 * MAX_CHARACTERS:
            raise Unreadable("too large: it has too much text nested too deep; simplify it")
    return _tidy(written[root])


def _element(element: Element, written: Written, struck: set[Element]) -> list[Run]:
    tag, is_struck = equations.name(element), element in struck
    if tag == "table":
        return _block(_table(element, written))
    if tag in ("ol", "ul", "menu"):
        return _block("\n".join(_items(element, written)))
    runs = _words(element.text, is_struck)
    for child in element:
        # A table or a list looks at its parts again. Nothing else needs to be kept.
        is_part = child.tag in ("td", "th", "tr", "caption")
        runs += (written[child] if is_part else written.pop(child)) + _words(child.tail, is_struck)
    shift = _SHIFT.search(element.get("style", "")) if tag == "span" else None
    match shift[1] if shift else tag:
        case "h1" | "h2" | "h3" | "h4" | "h5" | "h6":
            return _block(inline.heading(int(tag[1]), _tidy(runs)))
        case "sup" | "sub" as place if all(run.role != "note" for run in runs):
            return [Run(inline.join(runs), "raised" if place == "sup" else "lowered")]
        case "a" if link := element.get("href"):
            return _linked(runs, link)
        case "span" | "font" if family(font := _font(element)):
            return [run._replace(text=spelt(font, run.text)) for run in runs]
        case "br":
            return [Run("\n")]
        case "pre" if struck.isdisjoint(element.iter()):  # code cannot show what is struck out
            code = "".join(map(str, element.itertext())).strip("\n").replace(" ", _INDENT)
            return _block(f"```\n{code}\n```")
        case "math":
            return [Run(equations.from_mathml(element), is_struck=is_struck)]
        case "input" | "select":
            return [Run(f" {_entered(element)} ")]
    if tag in _QUESTIONS:
        return [Run(f"\n\n{_tidy(runs)}{_KEEP_ON}")]
    return [Run("\n\n"), *runs, Run("\n\n")] if _BLOCKS.fullmatch(tag) else runs


def _linked(runs: list[Run], link: str) -> list[Run]:
    """A link round whole paragraphs has its address after them."""
    label = "".join(run.text for run in runs)
    if "\n\n" not in label:
        return [run._replace(link=link) for run in runs]
    shown = inline.address(link, label)
    return runs + _block(f"({shown})") if shown else runs


def _font(element: Element) -> str | None:
    styled = _FONT.search(element.get("style", ""))
    return styled[1] if styled else element.get("face")


def _words(text: str | None, is_struck: bool = False) -> list[Run]:
    spaced = re.sub(r"[ \t\r\n\f\v\x1f]+", " ", text or "")
    return [Run(inline.literal(spaced), is_struck=is_struck)] if text else []


def _block(text: str) -> list[Run]:
    return [Run(f"\n\n{text}\n\n")]


def _tidy(runs: list[Run]) -> str:
    text = re.sub(r"  +", " ", inline.join(runs))
    text = re.sub(rf"{_KEEP_ON}[ \n]*(#?)", lambda end: "\n\n#" if end[1] else "\n", text)
    lines = "\n".join(line.strip(" \xa0") for line in text.split("\n"))
    return re.sub(r"\n{3,}", "\n\n", lines).strip("\n")


def _items(items: Element, written: Written) -> Iterator[str]:
    step = 1 if items.get("reversed") is None else -1
    number = _integer(items, "start", 1 if step > 0 else len(items.findall("li")))
    yield from filter(None, [_tidy(_words(items.text))])
    for item in items:
        text = _tidy(written.pop(item) + _words(item.tail))
        if item.tag == "li":
            number = _integer(item, "value", number)
            marker = f"{_numeral(number, items)}." if items.tag == "ol" else "-"
            number += step
            if text and not text.startswith(("#", "|", "```")):
                text = re.sub(r"\n+(?![#|`\n])", f"\n{_INDENT * 2}", f"{marker} {text}")
        if text:
            yield text


def _numeral(number: int, items: Element) -> str:
    style = re.search(r"(lower|upper)-(alpha|latin|roman)", items.get("style", ""))
    kind = items.get("type", "1") if not style else "i" if style[2] == "roman" else "a"
    text = {"a": inline.lettered, "i": inline.roman}.get(kind.lower(), str)(number)
    return text.upper() if kind.isupper() or (style and style[1] == "upper") else text


def _table(table: Element, written: Written) -> str:
    laid: list[tables.Row] = []
    groups = [table.findall("thead"), [table], table.findall("tbody"), table.findall("tfoot")]
    for group in (group for kind in groups for group in kind):  # no cell spans two of these
        rows = [row.iterchildren("td", "th") for row in group.findall("tr")]
        laid += tables.grid([_cell(cell, written, group) for cell in row] for row in rows)
    placed = sum(len(row.findall("td")) for kind in groups for group in kind for row in group)
    if table.get("role") == "presentation" or not (placed or laid):
        return _tidy([run for child in table for run in written[child]])
    others = (child for child in table if child.tag not in ("thead", "tbody", "tfoot", "tr"))
    caption = _tidy([run for child in others for run in written[child]])
    return f"{caption}\n\n{tables.markdown(laid)}"


def _cell(cell: Element, written: Written, group: Element) -> tables.Cell:
    rows = _integer(cell, "rowspan", 1) or len(group)  # 0 means "to the end"
    columns = min(max(_integer(cell, "colspan", 1), 1), 1000)
    text = _tidy(written.pop(cell))
    if not text and (icon := cell.find(".//img")) is not None:
        text = icon.get("alt", "") if len(icon.get("alt", "")) < 20 else ""  # a tick or a cross
    return tables.Cell(text, rows, columns, cell.tag == "th" or group.tag == "thead")


def _entered(field: Element) -> str:
    if field.get("type") in ("checkbox", "radio") and field.get("role") != "button":
        return inline.box(field.get("checked") is not None)
    if field.tag == "select":
        return ", ".join(option.text or "" for option in field.iterfind(".//option[@selected]"))
    return field.get("value", "") if field.get("type", "text") in ("text", "number", "date") else ""


def _integer(element: Element, attribute: str, default: int) -> int:
    found = re.match(r"\s*-?\d{1,9}", element.get(attribute, ""))
    return int(found[0]) if found else default
