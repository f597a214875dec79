"""Which parts of a page are its content."""

import re
from collections import Counter
from collections.abc import Iterator

from lxml import etree
from lxml.etree import _Element as Element

# Not "head": where a page has no <body> tag, the parser leaves its first sections there.
_NEVER = {"title", "script", "style", "noscript", "template", "svg", "nav", "iframe"}
_NEVER |= {"datalist", "rp"}
_FURNITURE = {"navigation", "banner", "contentinfo", "search"}
_HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6", "dt", "summary")
_POINTERS = ("aria-controls", "data-target", "data-bs-target", "href")
_FOLDING = re.compile(r"accordion|collaps|faq|answer|question|panel|toggle|tab-|tabc|more", re.I)
_UNSEEN = re.compile(r"(?<![\w-])(?:display\s*:\s*none|visibility\s*:\s*hidden)", re.I)
_BOXES = ("div", "section", "article", "dd", "dl", "ul", "ol", "table")
_NOTE_LINK = re.compile(r"#(?:user-content-)?(?:fn|_?ftn|_edn|footnote|sdfootnote)", re.I)
_HOLDERS = ("table", "thead", "tbody", "tfoot", "tr")
_CELLS = ("td", "th")
_WRAPPER = "table-wrapper"
_EMBEDDED = ("frame", "object", "embed", "video", "audio", "canvas")
_ICON = 150  # pixels
_FEW_WORDS = 4


def main_content(root: Element) -> tuple[Element, dict[Element, Element], Counter[str]]:
    """The main element without menus, each footnote by its mark, and counts for the warning."""
    ids = {key: each for each in root.iterfind(".//*[@id]") if (key := each.get("id"))}
    opened = _attach_panels(root, ids)
    unwanted = [each for each in root.iter() if _is_furniture(each, opened)]
    gone = {each for each in unwanted if "visibility" not in each.get("style", "")}
    missed: Counter[str] = Counter()
    for element in unwanted:
        if element is not root and root not in element.iterancestors():  # it went with a menu
            continue
        if element.tag not in _NEVER and _is_hidden(element):
            missed["hidden passage"] += _has_words(element)
        elif element.tag == "footer" or element.get("role") == "contentinfo":
            missed["side note"] += _has_words(element)
        missed["picture"] += element.tag == "svg" and element.find(".//text") is not None
        missed["embedded file"] += element.tag == "iframe" and not _is_hidden(element)
        _empty(element)
    _straighten(root, gone)
    notes = _notes(root, ids)
    mains = (each for each in root.iter() if each.tag == "main" or each.get("role") == "main")
    main = next(mains, root)
    missed["picture"] += sum(map(_is_large, main.iter("img")))
    missed["embedded file"] += len(list(main.iter(*_EMBEDDED)))
    missed["side note"] += sum(_has_words(e) for e in _beside(main) if e not in notes.values())
    return main, notes, missed


def _beside(main: Element) -> Iterator[Element]:
    for holder in (main, *main.iterancestors()):
        yield from holder.itersiblings(preceding=True)
        yield from holder.itersiblings()


def _has_words(element: Element) -> bool:
    """Whether an element has more than a few words outside its links."""
    linked = sum(len(_text(link).split()) for link in element.iter("a"))
    return len(_text(element).split()) - linked > _FEW_WORDS


def _is_large(picture: Element) -> bool:
    """Whether a picture may hold content: it is not marked as small or as decoration."""
    width = picture.get("width", "").removesuffix("px")
    return picture.get("alt") != "" and not (width.isdecimal() and int(width) < _ICON)


def _notes(root: Element, ids: dict[str, Element]) -> dict[Element, Element]:
    """Each mark's footnote. The links that lead back from a note to its mark are cleared."""
    notes, passed = {}, set()
    for link in list(root.iter("a", "sup", "span")):
        passed.add(link)
        address = link.get("href", "")
        is_mark = link.get("role") == "doc-noteref" or _NOTE_LINK.match(address)
        if not (is_mark and address.startswith("#")):
            continue
        target = ids.get(address[1:])
        if target in passed or (target is None and "ref" in address.lower()):
            _empty(link)
        elif target is not None:
            notes[link] = target
    return notes


def _attach_panels(root: Element, ids: dict[str, Element]) -> set[Element]:
    """The folded panels that a reader can open, and the buttons that open them."""
    opened: set[Element] = set()
    for control in list(root.iter("button", "a", "div", "span", "li", *_HEADINGS)):
        keys = (key for pointer in _POINTERS for key in control.get(pointer, "").split())
        panels = [ids[key] for key in (key.removeprefix("#") for key in keys) if key in ids]
        if not panels and (control.tag == "button" or control.get("aria-expanded")):
            panels = _panel_after(control)
        for panel in panels:
            if panel.tag in ("nav", "dialog") or panel.get("role") in ("menu", "dialog"):
                continue
            opened |= {control, panel}
            # The labels of tabs stand in a row, far from the text that each one introduces.
            if control.get("role") == "tab" and control not in panel.iterancestors():
                label = panel.makeelement("p")
                label.text, label.tail, panel.text = _text(control), panel.text, None
                panel.insert(0, label)
                _empty(control)
    return opened


def _panel_after(button: Element) -> list[Element]:
    """What a button unfolds when only a script says so: the element that follows it."""
    parent = button.getparent()
    in_heading = parent is not None and parent.tag in _HEADINGS and _text(parent) == _text(button)
    panel = parent.getnext() if parent is not None and in_heading else button.getnext()
    if panel is None or panel.tag == "button":
        return []
    named = _FOLDING.search(f"{button.get('class')} {panel.get('class')}")
    asks = _text(button).endswith(("?", "؟")) or button.get("aria-expanded")
    folded = _is_hidden(panel) and len(_text(panel).split()) > 2  # not just "Saved!"
    return [panel] if in_heading or named or asks or folded else []


def _is_furniture(element: Element, opened: set[Element]) -> bool:
    tag, parent = element.tag, element.getparent()
    if tag in _NEVER or element.get("role") in _FURNITURE:
        return True
    if tag == "footer" and parent is not None and parent.tag in ("head", "body"):
        return True
    if tag == "ul" and len(links := element.findall("li/a")) > 10:  # a menu, if it is only links
        return "".join(map(_text, links)).split() == "".join(map(_text, element)).split()
    if tag == "sup" and element.find("a") is not None:  # "[2]" would pass for one of our citations
        marks = any(_NOTE_LINK.match(link.get("href", "")) for link in element)
        return not marks and _text(element).startswith("[")
    if element in opened:
        return False
    if tag == "button":
        return True
    if not _is_hidden(element) or (element.get("hidden") is None and _may_unfold(element)):
        return False
    is_panel = element.get("role") in ("region", "tabpanel") or element.get("aria-labelledby")
    findable = element.get("hidden") == "until-found"
    return not (is_panel or findable or _FOLDING.search(element.get("class", "")))


def _may_unfold(element: Element) -> bool:
    """Whether what a style hides looks like a panel, tab or page that a script will show."""
    if element.tag in ("html", "body", "main") or _FOLDING.search(element.get("id", "")):
        return True
    if element.tag not in (*_BOXES, "p", "tr", "tbody"):
        return False
    label, parent = element.getprevious(), element.getparent()
    names = (f"{e.get('class')} {e.get('id')}" for e in (label, parent) if e is not None)
    if _FOLDING.search(" ".join(names)) or next(element.iter(*_HEADINGS), None) is not None:
        return True
    if label is None or (label.tail or "").strip():
        return False
    if label.get("onclick") or _text(label).endswith(("?", "؟")):
        return True
    titled = label.tag in ("a", "div", "label", *_HEADINGS) and len(_text(label)) < 100
    return element.tag in _BOXES and titled and (label.tag != "div" or " " in _text(element))


def _is_hidden(element: Element) -> bool:
    return element.get("hidden") is not None or bool(_UNSEEN.search(element.get("style", "")))


def _text(element: Element) -> str:
    return "".join(map(str, element.itertext())).strip()


def _empty(element: Element) -> None:
    """Clear an element. It stays in the tree, as a hidden cell still holds its column's place."""
    element.clear(keep_tail=True)
    if element.tag not in ("td", "th"):
        element.tag = "span"


def _straighten(root: Element, hidden: set[Element]) -> None:
    """Put a table's rows and cells where a browser shows them."""
    _unwrap(root)
    for table in root.iter("table"):
        rows = table.findall("tr") + table.findall("*/tr")
        cells = [found for row in rows if (found := list(row.iterchildren(*_CELLS)))]
        spans = {c.get(span, "1") for row in cells for c in row for span in ("rowspan", "colspan")}
        # In a plain grid every cell has its column. Elsewhere, a hidden one would displace others.
        if spans != {"1"} or len(set(map(len, cells))) > 1:
            for cell in (cell for row in cells for cell in row if cell in hidden):
                cell.tag = "span"


def _unwrap(root: Element) -> None:
    """Remove the <form> or other element that stands between a table and its rows or cells."""
    waiting = [child for holder in root.iter(*_HOLDERS) for child in holder]
    while waiting:
        element = waiting.pop()
        if element.tag not in (*_HOLDERS, *_CELLS, "caption"):
            first = next(element.iter(*_HOLDERS, *_CELLS), None)
            if first is not None and first.tag != "table":
                element.tag = _WRAPPER
                waiting += element
    etree.strip_tags(root, _WRAPPER)
