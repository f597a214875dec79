"""A spreadsheet's value with the meaning that its format gives it: 0.125 may be 12.5%."""

import operator
import re
from datetime import date, datetime, time, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import lru_cache
from typing import NamedTuple

_TOKEN = re.compile(r'"([^"]*)"|\\(.)|\[\$([^\]-]*)[^\]]*\]|\[[^\]]*\]|[_*].|(General|.)', re.I)
_DIGITS = re.compile(r"[0#?.,]")
_EXACT = Context(prec=400, rounding=ROUND_HALF_UP)
_SECTION = re.compile(r'((?:"[^"]*"|[\\_*].|\[[^\]]*\]|[^;])*);')
_CONDITION = re.compile(r"\[([<>]=?|<>|=)\s*([-+]?\d*\.?\d+(?:[eE][-+]?\d+)?)\]")
_COMPARE = {"<": operator.lt, "<=": operator.le, "=": operator.eq}
_COMPARE |= {">": operator.gt, ">=": operator.ge, "<>": operator.ne}


class _Section(NamedTuple):
    """One of a format's parts: for positive numbers, negative ones, zero and text."""

    code: str
    before: str
    digits: str
    after: str
    percent: bool
    masked: bool  # a fraction, a power or a mask such as 000-0000


def shown(value: object, code: str) -> str:
    """Dates are always written year first, and figures without separators, so neither misleads."""
    match value:
        case None:
            return ""
        case bool():
            return str(value).upper()
        case int() | float():
            return _number(value, _sections(code or "General")[:3])
        case str() if len(_sections(code)) > 3:
            last = _sections(code)[3]
            return f"{last.before}{value if last.digits else ''}{last.after}".strip()
        case datetime() if value.time() == time():
            monthly = "y" in code.lower() and "d" not in code.lower()
            return value.date().isoformat()[: 7 if monthly else 10]
        case datetime():
            return f"{value.date()} {shown(value.time(), code)}"
        case date():
            return value.isoformat()
        case time():
            return value.isoformat("seconds" if value.second else "minutes")
        case timedelta():
            minutes, seconds = divmod(round(abs(value.total_seconds())), 60)
            text = f"{minutes // 60}:{minutes % 60:02}" + (f":{seconds:02}" if seconds else "")
            return f"-{text}" if value < timedelta() else text
    return str(value)


@lru_cache(maxsize=256)
def _sections(code: str) -> list[_Section]:
    return [_section(part) for part in _SECTION.findall(f"{code};")]


def _section(code: str) -> _Section:
    before, digits, after, percent, masked = "", "", "", False, False
    for quoted, escaped, currency, plain in _TOKEN.findall(code):
        if _DIGITS.fullmatch(plain) or plain.lower() in ("general", "@"):
            masked |= bool(after.strip())
            digits += plain
        elif digits:
            after += quoted + escaped + currency + plain
        else:
            before += quoted + escaped + currency + plain
        percent |= plain == "%"
    return _Section(code, before, digits, after, percent, masked)


def _chosen(value: float, sections: list[_Section]) -> _Section:
    """The first section whose condition holds. Without one, its position implies the condition."""
    implied = [[""], ["[>=0]", ""], ["[>0]", "[<0]", ""]][len(sections) - 1]
    for section, default in zip(sections, implied, strict=True):
        rule = _CONDITION.search(section.code) or _CONDITION.search(default)
        if not rule or _COMPARE[rule[1]](value, float(rule[2])):
            return section
    return _section("General")


def _number(value: float, sections: list[_Section]) -> str:
    """The figure, with the currency, unit or words that its section writes around it."""
    section = _chosen(value, sections)
    words = f"{section.before}{section.after}".strip()
    if value == 0 and not section.digits.strip("?") and (not words or words[-1] in "-–—"):
        return "0" if any(each.code for each in sections) else ""  # a dash or a blank means zero
    if not section.digits and (words or len(sections) > 1):
        return words
    if section.masked:
        return _masked(value, section.code)
    if section.digits.endswith(","):  # in thousands or millions: give it in full, without the "K"
        section = section._replace(digits="", after="")
    figure = _figure(abs(value), section)
    before, after, minus = section.before.lstrip().lstrip("+"), section.after, ""
    if value < 0:
        before, after, minus = _signed(section, sections)
    return f"{minus if figure.strip('0.') else ''}{before}{figure}{after}".strip()


def _signed(section: _Section, sections: list[_Section]) -> tuple[str, str, str]:
    """What to write before and after a negative number, and its minus sign.

    Brackets or a colour become a minus. A format with a sign of its own, such as "Dr" or "▼", gets
    none.
    """
    before, after = section.before.lstrip(), section.after.rstrip()
    rule, positive = _CONDITION.search(section.code), _chosen(1, sections)
    if "(" in before and ")" in after:
        return before.replace("(", "", 1), after.replace(")", "", 1), "-"
    if re.search(r"(?<!\w)[-−]|[-−]$", before) or after.endswith(("-", "−")):
        return re.sub("[-−] ?", "", before), after.rstrip("-−"), "-"
    if rule:
        only_negative = rule[1] in ("<", "<=", "=") and float(rule[2]) <= 0
    else:
        only_negative = len(sections) == 3 or not _CONDITION.search(sections[0].code)
    own = set(f"{before} {after}".split()) - set(f"{positive.before} {positive.after}".split())
    return before, after, "" if only_negative and own else "-"


def _figure(value: float, section: _Section) -> str:
    number = Decimal(f"{value:.15g}") * (100 if section.percent else 1)
    if not (re.search("[0#?]", section.digits) and number.is_finite()):
        return f"{number.normalize():f}"
    whole, _, decimals = section.digits.partition(".")
    places = len(re.findall("[0#?]", decimals))
    rounded = number.quantize(Decimal(10) ** -places, context=_EXACT)
    text = f"{rounded:f}".zfill(whole.count("0") + places + bool(places))
    return text.rstrip("0").rstrip(".") if places and "0" not in decimals else text


def _masked(value: float, code: str) -> str:
    mask = re.sub(r'[\\"]|\[[^\]]*\]', "", code)
    digits = f"{value:.15g}".zfill(mask.count("0"))
    if re.fullmatch(r"[0 ()-]+", mask) and digits.isdigit() and len(digits) == mask.count("0"):
        return mask.replace("0", "{}").format(*digits)
    return f"{value:.15g}"
