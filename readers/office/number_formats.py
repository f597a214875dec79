"""A spreadsheet's value with the meaning that its format gives it: 0.125 may be 12.5%."""

import re
from datetime import date, datetime, time, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal

_TOKEN = re.compile(r'"([^"]*)"|\\(.)|\[\$([^\]-]*)[^\]]*\]|\[[^\]]*\]|[_*].|(General|.)', re.I)
_DIGITS = re.compile(r"[0#?.,]")
_EXACT = Context(prec=400, rounding=ROUND_HALF_UP)


def shown(value: object, code: str) -> str:
    """Dates are always written year first, and figures without separators, so neither misleads."""
    match value:
        case None:
            return ""
        case bool():
            return str(value).upper()
        case int() | float():
            return _number(value, code)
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


def _number(value: float, code: str) -> str:
    """The figure, with the currency or unit that the format writes around it."""
    before, digits, after, percent = "", "", "", False
    for quoted, escaped, currency, plain in _TOKEN.findall(code):
        if plain == ";":  # the rest is for negative numbers, which we write with a minus
            break
        if _DIGITS.fullmatch(plain) or plain.lower() in ("general", "@"):
            if after.strip():  # a fraction, a power or a mask such as 000-0000
                return _masked(value, code)
            digits += plain
        elif digits:
            after += quoted + escaped + currency + plain
        else:
            before += quoted + escaped + currency + plain
        percent |= plain == "%"
    number = Decimal(f"{value:.15g}") * (100 if percent else 1)
    whole, _, decimals = digits.partition(".")
    if digits.endswith(","):  # shown in thousands or millions: give it in full, without the "K"
        after = ""
    elif re.search("[0#?]", digits) and number.is_finite():
        places = len(re.findall("[0#?]", decimals))
        rounded = number.quantize(Decimal(10) ** -places, context=_EXACT)
        text = f"{abs(rounded):f}".zfill(whole.count("0") + places + bool(places))
        if "0" not in decimals and places:
            text = text.rstrip("0").rstrip(".")
        return f"{'-' * (rounded < 0)}{before.lstrip().lstrip('+')}{text}{after}".strip()
    return f"{before}{number.normalize():f}{after}".strip()


def _masked(value: float, code: str) -> str:
    mask = re.sub(r'[\\"]', "", code)
    digits = f"{value:.15g}".zfill(mask.count("0"))
    if re.fullmatch(r"[0 ()-]+", mask) and digits.isdigit() and len(digits) == mask.count("0"):
        return mask.replace("0", "{}").format(*digits)
    return f"{value:.15g}"
