"""The numbers in a text, however they are written."""

import re

from store_config.text import fold, words

# One to twenty, then the tens up to a hundred. A slash separates spellings.
_SPELLINGS = [
    """one/once/first two/twice/second three/third four/fourth five/fifth six seven eight nine ten
    eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen twenty
    thirty forty fifty sixty seventy eighty ninety hundred""",
    """یک/اول دو/دوم سه/سوم چهار/چهارم پنج/پنجم شش هفت هشت نه ده یازده دوازده سیزده چهارده پانزده
    شانزده هفده هجده نوزده بیست سی چهل پنجاه شصت هفتاد هشتاد نود صد""",
    """واحد/واحدة/أحد اثنان/اثنين/اثنا/اثني ثلاث/ثلاثة أربع/أربعة خمس/خمسة ست/ستة سبع/سبعة
    ثماني/ثمان/ثمانية تسع/تسعة عشر/عشرة / / / / / / / / / عشرون/عشرين ثلاثون/ثلاثين أربعون/أربعين
    خمسون/خمسين ستون/ستين سبعون/سبعين ثمانون/ثمانين تسعون/تسعين مئة/مائة""",
]
_VALUES = {
    word: value
    for language in _SPELLINGS
    for value, entry in zip([*range(1, 20), *range(20, 101, 10)], language.split(), strict=True)
    for word in words(entry)
}
_THOUSANDS = re.compile(r"(?<=\d)[,٬،](?=\d{3}\b)")
_DECIMAL = re.compile(r"(?<![\d./])(\d+)[.,/](\d+)(?![./]?\d)")  # Persian also writes 2/5.


def digits(text: str) -> set[str]:
    """The numbers written in digits, without thousands separators or leading zeros."""
    plain = _THOUSANDS.sub("", fold(text))
    decimals = {f"{whole}.{fraction}" for whole, fraction in _DECIMAL.findall(plain)}
    return {run.lstrip("0") for run in re.findall("[0-9]+", plain)} - {""} | decimals


def spelled(text: str) -> set[str]:
    """The numbers up to a hundred that the words could spell, such as 25 for "twenty-five"."""
    # Arabic joins "and", "with" and "for" to the next word.
    values = {
        _VALUES.get(word) or _VALUES.get(re.sub("^[وبل]", "", word), 0) for word in words(text)
    }
    sums = {tens + unit for tens in values if tens % 10 == 0 for unit in values if unit < 10}
    return {str(value) for value in (values | sums) - {0}}
