"""The days that a query points at: "yesterday", "in May 2023", "2026-03-01"."""

import re
from collections.abc import Callable
from datetime import date

from store_config.text import fold, words

_MONTHS = [
    words(names)
    for names in (
        "january يناير ژانویه",
        "february فبراير فوریه",
        "march مارس",
        "april أبريل آوریل",
        "may مايو مه",
        "june يونيو ژوئن",
        "july يوليو ژوئیه",
        "august أغسطس اوت",
        "september سبتمبر سپتامبر",
        "october أكتوبر اکتبر",
        "november نوفمبر نوامبر",
        "december ديسمبر دسامبر",
    )
]
_BEFORE_A_MONTH = fold("in|of|during|since|until|last|early|mid|late|في|شهر|منذ|خلال|در|ماه")
_DAYS_AGO = {
    "today|اليوم|امروز": range(1),
    "yesterday|أمس|بالأمس|البارحة|دیروز|دیشب": range(1, 2),
    "last week|الأسبوع الماضي|هفته پیش|هفته گذشته|هفته قبل": range(1, 15),
    "last month|الشهر الماضي|ماه پیش|ماه گذشته|ماه قبل": range(7, 62),
}


def period(query: str, today: date) -> Callable[[date], bool] | None:
    """A test of whether a day is in the period that the query names, if it names one."""
    text = fold(query)
    if written := re.search(r"\b\d{4}-\d\d(-\d\d)?\b", text):
        return lambda day: day.isoformat().startswith(written[0])
    # Some months are words too: "I may", «مارس الرياضة», «مه غلیظ». So one needs a number beside
    # it, or a word before it that leads to a time.
    spaced = " ".join(words(text))
    named = {*re.findall(rf"\b(?:{_BEFORE_A_MONTH}|\d+\w*) (?=(\w+))", spaced)}
    named |= {*re.findall(r"(\w+) (?=\d)", spaced)}
    months = {number for number, names in enumerate(_MONTHS, 1) if named.intersection(names)}
    years = {int(year) for year in re.findall(r"\b20\d\d\b", text)}
    if months or years:
        return lambda day: (
            day.month in (months or [day.month]) and day.year in (years or [day.year])
        )
    for phrases, days in _DAYS_AGO.items():
        if re.search(rf"\b({fold(phrases)})\b", text):
            return lambda day: (today - day).days in days
    return None
