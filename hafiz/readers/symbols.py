"""Symbol, Wingdings and their kin draw signs in the places of letters: their "à" is an arrow.

Variants of a sign are written as its commonest form, which a model and a reader both know.
"""

import re
from contextlib import suppress

LOST = "\ufffd"
"""Stands for a sign that could not be read. Each reader counts them in its warning."""
MARKS = frozenset("☐☒☑✓✗")
"""The bullets that say something about their item."""

_PRIVATE = range(0xF020, 0xF100)  # where Office keeps these fonts' codes


def _table(stretches: dict[int, str]) -> dict[int, str]:
    """Each stretch of signs is given by the code of its first."""
    signs = {at + n: sign for at, run in stretches.items() for n, sign in enumerate(run)}
    return {0x20: " "} | signs


def _dingbats(first: int, last: int) -> str:
    return "".join(map(chr, range(first, last + 1)))


_FONTS = {
    "symbol": _table(
        {
            0x21: "!∀#∃%&∋()*+,−./0123456789:;<=>?",
            0x40: "≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_",
            0x60: "‾αβχδεφγηιϕκλμνοπθρστυϖωξψζ{|}~",
            0xA0: "€ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…⏐⎯↵",
            0xC0: "ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓",
            0xE0: "◊⟨®©™∑⎛⎜⎝⎡⎢⎣⎧⎨⎩⎪",
            0xF1: "⟩∫⌠⎮⌡⎞⎟⎠⎤⎥⎦⎫⎬⎭",
        }
    ),
    "wingdings": _table(
        {
            0x21: "✏✂✂👓🔔📖🕯☎✆✉✉📪📫📬📭📁📂📄📄📄🗄⌛⌨🖱🖲💻🖴💾💾✇✍",
            0x40: "✍✌👌👍👎☜☞☝☟🖐☺😐☹💣☠🏳🚩✈☼💧❄✝✝✝✠✡☪☯ॐ☸♈♉",
            0x60: "♊♋♌♍♎♏♐♑♒♓&&●○■☐☐☐☐◆◆◆❖◆☒⌂⌘❀✿“”",
            0x80: "⓪①②③④⑤⑥⑦⑧⑨⑩⓿❶❷❸❹❺❻❼❽❾❿",
            0x9E: "·•▪○○○◉◎○▪☐✦✦★✶✴✹✵⌖⌖✧⌑?✪☆🕐🕑🕒🕓🕔🕕🕖🕗🕘🕙🕚🕛↲↳↰↱⬑⬏⬐⬎",
            0xD5: "⌫⌦⮘➢⮙⮛←→↑↓←→↑↓↖↗↙↘←→↑↓↖↗↙↘⇦⇨⇧⇩⬄⇳⬁⬀⬃⬂▭▫✗✓☒☑",
        }
    ),
    "wingdings2": _table(
        {
            0x21: "🖊🖋🖌🖍✂✂☎✆",
            0x2A: "☐",
            0x3C: "👍👎☜☞☜☞☜☞☜☞☝☟☝☟☝☟☝☟🖐✗✓☒☑☒☒⊗⊗⊘⊘&&&&",
            0x69: "⓪①②③④⑤⑥⑦⑧⑨⑩⓿❶❷❸❹❺❻❼❽❾❿",
            0x95: "·••●○○○○⊙⦿▪▪■■☐☐☐☐▣▣▣▣◆◆◆◆◇",
            0xC6: "+++++++✗✗✗✗✗✗✗*****************✦✦✦✦★★✶✶✶✴✴✹✦✦★",
        }
    ),
    "wingdings3": _table(
        {
            0x21: "←→↑↓↖↗↙↘⇤⇥⤒⤓",
            0x31: "↔↕⇠⇢⇡⇣↯↲↳↰↱⬑⬏⬐⬎↵↳↵↳⇄⇅",
            0x5A: "⇦⇨⇦⇨⇦⇨⇦⇨⇦⇨⇦⇨←→↑↓↖↗↙↘↔↕▲▼△▽◀▶◁▷◣◢◤◥◀▶▲",
            0x80: "▼▲▼◀▶⮜➤⮝⮟" + "←→↑↓" * 7 + "←→" * 3,
            0xB5: "←→↑↓" * 5,
            0xD1: "←→↑↓↖↗↙↘" * 3 + "←→↑↓" * 2,
        }
    ),
    "webdings": _table(
        {
            0x33: "◀▶▲▼⏪⏩⏮⏭⏸⏹⏺",
            0x61: "✓🚲☐",
            0x67: "■🚑ⓘ✈",
            0x6E: "●",
            0x72: "✗?",
            0x78: "⊘⊖🚭",
            0x9A: "✉✉",
            0xC5: "✆✆",
            0xC9: "☎",
            0xCF: "🔒🔓",
            0xE8: "Ⓟ♿",
        }
    ),
    # Unicode's dingbats are in this font's order, with gaps for the signs that it had already.
    "zapfdingbats": _table({0x21: _dingbats(0x2701, 0x275E), 0xA1: _dingbats(0x2761, 0x27BE)})
    | _table({0x25: "☎", 0x2A: "☛☞", 0x48: "★", 0x6C: "●❍■☐☐☐☐▲▼◆❖◗", 0xD5: "→↔↕"})
    | _table({0xA8: "♣♦♥♠①②③④⑤⑥⑦⑧⑨⑩"}),
    "marlett": _table({0x61: "✓✓", 0x72: "✗"}),
}
_FONT_NAME = re.compile(rf"(?:[a-z]{{6}}\+)?({'|'.join(_FONTS)})(?:mt|regular)?")
_BULLETS = {0xF0B7: "•", 0xF0A7: "▪"}  # Word's own, whichever font stands in for theirs


def family(font: str | None) -> str:
    """Which of these fonts a name stands for, if any. A PDF says "ABCDEF+Wingdings-Regular"."""
    found = font and _FONT_NAME.fullmatch(re.sub(r"[\s\"'-]|,.*", "", font.lower()))
    return found[1] if found else ""


def is_private(char: str) -> bool:
    """Whether it has no meaning but the one that its font gives it."""
    return ord(char) in _PRIVATE


def spelt(font: str | None, text: str) -> str:
    """What `text` looks like in `font`."""
    table = _FONTS.get(family(font))
    if table is None:
        return text if text.isascii() else re.sub("[\uf020-\uf0ff]", LOST, text.translate(_BULLETS))
    return "".join(_sign(table, char) for char in text)


def _sign(table: dict[int, str], char: str) -> str:
    code = ord(char) & 0xFF if is_private(char) else ord(char)
    if code > 0xFF and table is not _FONTS["symbol"]:
        with suppress(UnicodeError):  # typed on Windows, where code 0x8C is "Œ"
            code = char.encode("cp1252")[0]
    return char if code > 0xFF or char.isspace() else table.get(code, LOST)
