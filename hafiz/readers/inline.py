"""How every format spells what sits within a line: powers, ticks, notes and struck words."""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Literal, NamedTuple
from urllib.parse import unquote

from hafiz.splitting import HEADING_CHARS, NOTE, SENTENCE_END

_LOWERED = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
_TYPED_POWER = re.compile(r"[⁰¹²³⁴-⁹ⁿ⁺⁻](?<=\d.)[⁰¹²³⁴-⁹ⁿ]*")
_ORDINARY = re.compile(r"st|nd|rd|th|TM|\W*|\[.*\]")  # raised only for looks: 1st, ®, *, [2]
_ONE_TERM = re.compile(r"[-−+]?(?:\d+(?:[.,٫]\d+)?|\w)")
_STRUCK_PART = re.compile(
    r"(?=\S*[^\s.!?؟])\S(?:.*[^\s.!?؟,;،؛])?"
)  # the splitter must see the stop
_LONG_STRIKE = 200
_LONGEST_ADDRESS = 400
_ADDRESS = re.compile(
    r"(?:mailto|tel):(?P<bare>[^?]+).*|(?:https?:|s?ftps?:|file:|www\.|\\\\).+"
    r"|[^:#?]+\.(?:pdf|docx?|xlsx?|pptx?)",  # a document nearby
    re.I,
)
_WRITTEN_ADDRESS = re.compile(r" \((?:\w+://\S+|[^\s@]+@\S+)\)")
_ROMAN = {"m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50, "xl": 40}
_ROMAN |= {"x": 10, "ix": 9, "v": 5, "iv": 4, "i": 1}
LATIN = "abcdefghijklmnopqrstuvwxyz"
UNCERTAIN = "[uncertain figure:"
"""Opens a figure that OCR may have misread."""

Role = Literal["text", "raised", "lowered", "note"]


class Run(NamedTuple):
    """A stretch of a paragraph. A note is a footnote's whole text, at the place of its mark."""

    text: str
    role: Role = "text"
    is_struck: bool = False
    link: str = ""


def join(runs: Iterable[Run]) -> str:
    """A paragraph's text, with each footnote after the sentence that it qualifies."""
    text, notes = "", list[tuple[int, str]]()
    for role, group in groupby(_with_strikes(_with_addresses(runs)), key=lambda run: run.role):
        if role == "note":
            notes += [(len(text.rstrip()), " ".join(run.text.split())) for run in group]
        else:
            stretch = "".join(run.text for run in group)
            text += {"raised": raised, "lowered": lowered}.get(role, str)(stretch)
    ends = [end.start() for end in re.finditer(rf"{SENTENCE_END}|\n|\Z", text)] if notes else []
    pieces, start = [], 0
    for at, note in notes:
        end = ends[bisect_left(ends, at)]
        pieces.append(f"{text[start:end]} {NOTE} {note})")
        start = end
    return "".join(pieces) + text[start:]


def _with_addresses(runs: Iterable[Run]) -> Iterator[Run]:
    for link, group in groupby((run for run in runs if run.text), lambda run: run.link):
        label = list(group)
        if link and (shown := address(link, "".join(run.text for run in label))):
            last = label.pop()
            words = last.text.rstrip(" \n.,;:")  # the sentence's stop stays at its end
            rest = f" ({shown}){last.text[len(words) :]}"
            label += [last._replace(text=words), Run(rest, is_struck=last.is_struck)]
        yield from label


def address(link: str, label: str) -> str:
    """The address to write after a link's label.

    It is empty if the label already shows the address, or if the link is to a page of the same
    site.
    """
    found = _ADDRESS.fullmatch(link.strip())
    if not found or not label.strip():
        return ""
    # Letters such as Arabic ones are far shorter unescaped. A space would end the address.
    shown = re.sub(r"(?:%[89A-Fa-f]\w)+", _unescaped, found["bare"] or found[0]).replace(" ", "%20")
    if len(shown) > _LONGEST_ADDRESS:  # as a newsletter's are: it would fill a passage by itself
        shown = "/".join(shown[:_LONGEST_ADDRESS].split("/")[:3]) + "/…"
    core = re.sub(r"(?i)^(?:https?://)?(?:www\.)?", "", shown)
    return "" if _letters(core) in _letters(label) else shown


def _unescaped(escapes: re.Match[str]) -> str:
    letters = unquote(escapes[0])
    return letters if letters.isalpha() else escapes[0]


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", unquote(text).casefold())


def linked(label: str, link: str) -> str:
    """A label with its address, as in `this form (https://example.org/form)`."""
    return join([Run(label, link=link)]) if link else label


def _with_strikes(runs: Iterable[Run]) -> Iterator[Run]:
    for is_struck, group in groupby((run for run in runs if run.text), lambda run: run.is_struck):
        plain = [Run(run.text, run.role) for run in group]
        yield from [Run(struck(join(plain)))] if is_struck else plain


def struck(text: str) -> str:
    """Mark text as struck out: `~~75 crowns~~`.

    A passage may begin at any sentence or clause, so each one gets its own marks.
    """
    ends = rf"{SENTENCE_END}|\n" + (r"|(?<=[,;،؛])\s" if len(text) > _LONG_STRIKE else "")
    pieces = re.split(f"({ends})", text)
    return "".join(_STRUCK_PART.sub(r"~~\g<0>~~", piece) for piece in pieces)


def raised(text: str) -> str:
    """Raised text as a power: `10^6`. Search would fold `10⁶` into 106."""
    core = text.strip()
    return text if _ORDINARY.fullmatch(core) else text.replace(core, f"^{term(core)}").lstrip()


def with_powers(text: str) -> str:
    """A number's power that was typed in raised characters, spelt like any other power."""
    return _TYPED_POWER.sub(lambda power: raised(unicodedata.normalize("NFKC", power[0])), text)


def lowered(text: str) -> str:
    """Lowered text as an index: `x_i`, or `H₂O`, which search folds into H2O."""
    core = text.strip()
    if not core or (core.isascii() and core.isdigit()):
        return text.translate(_LOWERED)
    return text.replace(core, f"_{term(core)}").lstrip()


def term(text: str) -> str:
    """In brackets, unless it is one number or one letter, or has them already."""
    return text if _ONE_TERM.fullmatch(text) or re.fullmatch(r"\([^()]*\)", text) else f"({text})"


def box(ticked: bool) -> str:
    return "☒" if ticked else "☐"


def heading(level: int, text: str) -> str:
    """A Markdown heading, above its notes and addresses. One too long to cite is a paragraph."""
    title, mark, notes = " ".join(text.split()).partition(f" {NOTE}")
    below = "".join([*_WRITTEN_ADDRESS.findall(title), mark, notes]).strip()
    title = _WRITTEN_ADDRESS.sub("", title)
    line = f"{'#' * min(level, 6)} {title}"
    if not title or len(line) > HEADING_CHARS:
        return literal(text.strip())
    return f"{line}\n\n{below}" if below else line


def literal(text: str) -> str:
    """Text that cannot be taken for a heading, as "# of seats" would be."""
    return re.sub(r"(?m)^( *)(?=#{1,6}\s)", r"\1\\", text)


def lettered(number: int, alphabet: str = LATIN) -> str:
    """a, b, … z, aa, bb: as Word counts."""
    rounds, place = divmod(number - 1, len(alphabet))
    return alphabet[place] * (rounds + 1) if 0 <= rounds < 30 else str(number)


def roman(number: int) -> str:
    if not 0 < number < 4000:
        return str(number)
    text = ""
    for letters, value in _ROMAN.items():
        times, number = divmod(number, value)
        text += letters * times
    return text
