"""One picture to text: which way up it is, and which language it is in."""

import re
from itertools import groupby

from PIL import Image

from hafiz.readers.ocr import figures
from hafiz.readers.ocr import picture as pictures
from hafiz.readers.ocr.layout import markdown
from hafiz.readers.ocr.missed import LEGIBLE, Lines, insert, overlap, with_missed
from hafiz.readers.ocr.tesseract import Word, joined, recognise
from hafiz.readers.pdf.bidi import STRUCK
from store_config.text import language

_SMALLEST = 16  # pixels
_SURE = 70  # Tesseract's confidence runs to 100
_FEWEST_LETTERS = 6
_ARABIC_LETTER = re.compile("[\u0621-\u064a\u0671-\u06d3]")

# The Persian model knows Arabic's letters too, so this reading shows which language a page is in.
_SURVEY = "fas+eng"
_MODELS = {"ar": "ara", "fa": "fas", "en": "eng"}


def read_page(picture: Image.Image) -> str:
    """Markdown, or nothing if the picture holds no legible text."""
    if min(picture.size) < _SMALLEST:
        return ""
    tries = []
    for turn in (0, 180, 90, 270):
        whole = pictures.cleaned(picture.rotate(turn, expand=True))
        upright, rules = pictures.without_rules(whole)
        if not pictures.ink(upright).any():
            return ""
        survey = recognise([upright], _SURVEY)[0]
        survey = survey if turn else with_missed(survey, upright, _SURVEY)
        tries.append((legible := _legible_letters(survey), whole, upright, rules, survey))
        if legible > 0.4 * sum(len(word.text) for line in survey for word in line):
            break
    legible, whole, upright, rules, survey = max(tries, key=lambda each: each[0])
    if legible < _FEWEST_LETTERS:
        return ""
    # Two models at once turn good words into the other script, so the page is read again with one.
    sure = [word.text for line in survey for word in line if word.confidence > _SURE]
    model = _MODELS[language(" ".join(sure))]
    again = with_missed(recognise([upright], model)[0], upright, model)
    lines = _with_foreign(again, survey, in_arabic=model == "eng")
    lines = [line for line in lines if joined(line).confidence > LEGIBLE / 2]
    lines, marks = figures.checked(lines, survey, upright, model), pictures.ink(whole)
    lines = [[_with_strike(word, marks) for word in line] for line in lines]
    return figures.with_marks(markdown(lines, rules))


def _with_strike(word: Word, marks: pictures.Ink) -> Word:
    """Mark a word that has a line through it. Not in Arabic, whose letters a line joins."""
    tall = word.bottom - word.top
    middle = marks[word.top + tall // 4 : word.bottom - tall // 3, word.left : word.right]
    crossed = (middle[1:] | middle[:-1]).all(axis=1).any() and word.right - word.left > tall
    is_struck = (
        crossed and not _ARABIC_LETTER.search(word.text) and sum(map(str.isalnum, word.text)) > 1
    )
    return word._replace(text=STRUCK.join([*word.text, ""])) if is_struck else word


def _legible_letters(lines: Lines) -> int:
    """How many letters were read with confidence.

    It is 0 if the text runs down the page, which Tesseract can read but not put in order.
    """
    words = [word for line in lines for word in line]
    if sum(w.right - w.left for w in words) < sum(w.bottom - w.top for w in words):
        return 0
    return sum(len(word.text) for word in words if word.confidence > _SURE and len(word.text) > 2)


def _with_foreign(lines: Lines, survey: Lines, *, in_arabic: bool) -> Lines:
    """Take the words of the other script from the survey, wherever it was the surer of the two."""
    for line in survey:
        for (is_arabic, _), run in groupby(line, key=_script):
            phrase = joined(words := list(run))
            slip = re.fullmatch("[A-Za-z]?[a-z]{1,2}", phrase.text)  # "عام" looks like "ale"
            if is_arabic == in_arabic and not slip and phrase.confidence > _SURE:
                _replace(lines, words)
    return lines


def _script(word: Word) -> tuple[bool, bool]:
    return bool(_ARABIC_LETTER.search(word.text)), word.text.isascii()


def _replace(lines: Lines, words: list[Word]) -> None:
    phrase = joined(words)
    for line in lines:
        if places := [n for n, word in enumerate(line) if overlap(word, phrase)]:
            old = joined(line[places[0] : places[-1] + 1])
            swallows = old.right - old.left > 1.5 * (phrase.right - phrase.left)
            if old.confidence < phrase.confidence and not swallows:
                line[places[0] : places[-1] + 1] = words
            return
    if len(phrase.text) > 2:
        insert(lines, words)
