"""The numbers in a text, however they are written."""

import re
from decimal import Decimal

from store_config.text import fold, words

# One to twenty, the tens, then the hundreds. A slash separates spellings.
_SPELLINGS = [
    """one/once/first two/twice/second three/third four/fourth five/fifth six/sixth seven/seventh
    eight/eighth nine/ninth ten/tenth eleven twelve/dozen thirteen fourteen fifteen sixteen
    seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety
    hundred / / / / / / / /""",
    """یک/اول/نخست دو سه/سوم چهار پنج شش هفت هشت نه ده یازده دوازده سیزده چهارده پانزده شانزده هفده
    هجده نوزده بیست سی چهل پنجاه شصت هفتاد هشتاد نود
    صد/یکصد دویست سیصد چهارصد پانصد ششصد هفتصد هشتصد نهصد""",
    """واحد/أحد/إحدى/أولى/حادي
    اثنان/اثنين/اثنا/اثني/ثاني/يومين/يومان/أسبوعين/أسبوعان/شهرين/شهران/سنتين/سنتان/عامين/ساعتين/مرتين
    ثلاث/ثالث أربع/رابع خمس/خامس ست/سادس سبع/سابع ثماني/ثمان/ثامن تسع/تاسع عشر/عاشر
    / / / / / / / / / عشرون/عشرين ثلاثون/ثلاثين أربعون/أربعين خمسون/خمسين ستون/ستين سبعون/سبعين
    ثمانون/ثمانين تسعون/تسعين مئة/مائة مئتان/مئتين/مئتا/مئتي/مائتان/مائتين ثلاثمئة/ثلاثمائة
    أربعمئة/أربعمائة خمسمئة/خمسمائة ستمئة/ستمائة سبعمئة/سبعمائة ثمانمئة/ثمانمائة تسعمئة/تسعمائة""",
]
_COUNTING = [*range(1, 20), *range(20, 100, 10), *range(100, 1000, 100)]
_SCALES = {
    10**3: "thousand هزار ألف آلاف",
    10**6: "million میلیون مليون ملايين",
    10**9: "billion میلیارد مليار مليارات",
}
_VALUES = {
    word: value
    for entries in [*(zip(_COUNTING, s.split(), strict=True) for s in _SPELLINGS), _SCALES.items()]
    for value, entry in entries
    for word in words(entry)
}
_LONGEST = 5
"""The most words in a number before its scale: "دویست و پنجاه و پنج هزار"."""
_HALF = frozenset(words("half نیم نصف ونصف"))
# Arabic joins "and", "with", "for" and "the" to a word; the endings are feminine or ordinal.
_PREFIXES, _ENDINGS = ("", "و", "ب", "ل", "ال", "وال", "بال"), ("", "ه", "ا", "م", "مین")

_THOUSANDS = re.compile(r"(?<=\d)[,٬،](?=\d{3}\b)")
_NUMBER = re.compile(r"(?<![\d./])\d+[.,/]\d+(?![./]?\d)|\d+")  # Persian also writes 2/5.
_HOUR = re.compile(r"\b(1[3-9]|2[0-3]):[0-5]\d\b")


def has_new_number(claim: str, given: str) -> bool:
    """Whether the claim has digits that `given` states in no form, as "200 هزار" is 200,000."""
    runs = map(Decimal, re.findall(r"\d+", _plain(given)))
    known = {Decimal(0), *runs, *_stated(given)}
    tokens = _plain(given).split()
    for place, token in enumerate(tokens):
        for scale in _named(token) & _SCALES.keys():
            before = " ".join(tokens[max(0, place - _LONGEST) : place + 1])
            known |= {number * scale for number in _stated(before)}
    known |= {number / scale for number in known for scale in _named(claim) & _SCALES.keys()}
    # 22:00 is 10 in the evening.
    known |= {Decimal(hour) - 12 for hour in _HOUR.findall(fold(given))}
    known |= {Decimal(hour) for hour in _HOUR.findall(fold(claim)) if int(hour) - 12 in known}
    return not _digits(claim) <= known


def _stated(text: str) -> set[Decimal]:
    found = _digits(text) | set(map(Decimal, _spelled(text)))
    halves = {number + Decimal("0.5") for number in found if _HALF.intersection(words(text))}
    return found | halves


def _plain(text: str) -> str:
    return _THOUSANDS.sub("", fold(text))


def _digits(text: str) -> set[Decimal]:
    return {Decimal(re.sub("[,/]", ".", match[0])) for match in _NUMBER.finditer(_plain(text))}


def _named(text: str) -> set[int]:
    stems = {
        word.removeprefix(prefix).removesuffix(ending)
        for word in set(words(text))
        for prefix in _PREFIXES
        for ending in _ENDINGS
    }
    return {_VALUES[stem] for stem in stems & _VALUES.keys()}


def _spelled(text: str) -> set[int]:
    """The numbers that the words could spell, such as 25 for "twenty-five"."""
    named = _named(text) | {0}
    small = {n for n in named if n < 100}
    small |= {tens + unit for tens in small if tens % 10 == 0 for unit in small if unit < 10}
    hundreds = {n for n in named if n % 100 == 0}
    if 100 in named:
        hundreds |= {100 * unit for unit in named if unit < 10}
    return {hundred + rest for hundred in hundreds for rest in small}
