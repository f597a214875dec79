"""Equations from Office (OMML) and from web pages (MathML), as one would type them on a line."""

from lxml.etree import _Element as Element

from hafiz.readers.inline import term


def name(element: Element) -> str:
    """A tag without its namespace."""
    return str(element.tag).rpartition("}")[2].rpartition(":")[2]


def from_office(element: Element) -> str:
    kind = name(element)
    if kind == "t":
        return element.text or ""
    if kind.endswith("Pr") or kind == "del":
        return ""
    children = [(name(child), from_office(child)) for child in element]
    part, terms = dict(children), [text for role, text in children if role in ("e", "mr")]
    base = part.get("e", "")

    def setting(key: str, default: str) -> str:
        found = element.find(f"{{*}}{kind}Pr/{{*}}{key}")
        return default if found is None else "".join(map(str, found.attrib.values()))

    match kind:
        case "f" if setting("type", "") == "noBar":
            return f"{part.get('num', '')} choose {part.get('den', '')}"
        case "f":
            return _fraction(part.get("num", ""), part.get("den", ""), element)
        case "sSup" | "sSub" | "sSubSup":
            return _scripts(base, part.get("sub"), part.get("sup"), element)
        case "sPre":
            return f"{_scripts('', part.get('sub'), part.get('sup'))} {base}"
        case "limLow":
            return _scripts(base, part.get("lim"), None)
        case "limUpp":
            return _scripts(base, None, part.get("lim"))
        case "nary":
            return f"{_scripts(setting('chr', '∫'), part.get('sub'), part.get('sup'))} {base}"
        case "rad":
            return _root(base, part.get("deg", ""))
        case "d":
            inner = setting("sepChr", "|").join(terms)
            return setting("begChr", "(") + inner + setting("endChr", ")")
        case "func":
            return part.get("fName", "") + (base if base.startswith("(") else f"({base})")
        case "acc":
            return base + setting("chr", "\u0302")
        case "bar":
            return base + "\u0305"
        case "m" | "eqArr" | "mr":
            return (", " if kind == "mr" else "; ").join(terms)
    return ("; " if kind == "oMathPara" else "").join(text for _, text in children if text)


def from_mathml(element: Element) -> str:
    kind = name(element)
    if kind.startswith("annotation") or kind == "mphantom":
        return ""
    parts = [from_mathml(child) for child in element]
    match kind, parts:
        case "mfrac", [above, below]:
            return _fraction(above, below, element)
        case "msup" | "mover", [base, power]:
            return _scripts(base, None, power, element)
        case "msub" | "munder", [base, index]:
            return _scripts(base, index, None, element)
        case "msubsup" | "munderover", [base, index, power]:
            return _scripts(base, index, power, element)
        case "mroot", [base, degree]:
            return _root(base, degree)
        case "msqrt", _:
            return _root("".join(parts), "")
        case "mfenced", _:
            return element.get("open", "(") + ", ".join(parts) + element.get("close", ")")
        case "mtable" | "mtr", _:
            return (", " if kind == "mtr" else "; ").join(parts)
    return "".join(parts) or (element.text or "").strip("\u2061\u2062 \n")


def _fraction(above: str, below: str, element: Element) -> str:
    """A fraction, in brackets if a factor touches it: (1/2)x is not 1/2x, and 1(1/2) not 11/2."""
    text = f"{term(above)}/{term(below)}"
    before, after = _beside(element)
    return f"({text})" if before.isalnum() or after.isalnum() or after == "(" else text


def _scripts(
    base: str, index: str | None, power: str | None, element: Element | None = None
) -> str:
    if any(sign in base for sign in "+-−/") and base[-1] not in ")]|":
        base = term(base)
    text = base + (f"_{term(index)}" if index else "") + (f"^{term(power)}" if power else "")
    return f"{text} " if element is not None and _beside(element)[1].isalnum() else text


def _root(base: str, degree: str) -> str:
    return f"{term(base)}^(1/{term(degree)})" if degree else f"√({base})"


def _beside(element: Element) -> tuple[str, str]:
    """The characters just before and just after a part of an equation."""
    before, after = (
        "" if other is None else "".join(map(str, other.itertext())).strip()
        for other in (element.getprevious(), element.getnext())
    )
    return before[-1:], after[:1]
