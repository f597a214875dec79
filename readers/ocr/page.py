"""One picture to text: which way up it is, which language it is in, and what was passed over."""

from statistics import fmean, median

from PIL import Image, ImageOps

from readers.ocr import picture as pictures
from readers.ocr.layout import markdown
from readers.ocr.tesseract import LINE, Word, recognise
from store_config.text import language

_SMALLEST = 16  # pixels
_SURE = 70  # Tesseract's confidence runs to 100
_LEGIBLE = 45
_MOST_MISSED = 60

Lines = list[list[Word]]


def read_page(picture: Image.Image) -> str:
    """Markdown, or nothing if the picture holds no legible text."""
    if min(picture.size) < _SMALLEST:
        return ""
    tries = []
    for turn in (0, 180, 90, 270):
        upright, rules = pictures.without_rules(pictures.cleaned(picture.rotate(turn, expand=True)))
        if not pictures.ink(upright).any():
            return ""
        # The Persian model knows Arabic's letters too, so its reading shows which language this is.
        lines = recognise([upright], "fas+eng")[0]
        if not turn:
            lines = _with_missed(lines, upright, "fas+eng")
        tries.append((_legible_letters(lines), turn, upright, rules, lines))
        if lines and _confidence([w for line in lines for w in line]) > _SURE and _level(lines):
            break
    _, turn, upright, rules, lines = max(tries, key=lambda each: each[0])
    if language(" ".join(w.text for line in lines for w in line if not w.text.isascii())) == "ar":
        lines = _with_missed(recognise([upright], "ara+eng")[0], upright, "ara+eng")
    elif turn:
        lines = _with_missed(lines, upright, "fas+eng")
    if _legible_letters(lines) < 6:
        return ""
    return markdown([line for line in lines if _confidence(line) > _LEGIBLE / 2], rules)


def _with_missed(lines: Lines, picture: Image.Image, languages: str) -> Lines:
    """Tesseract drops whole lines without a sign. Find the ink that it left, and read that too."""
    marks = pictures.ink(picture)
    heights = [max(w.bottom for w in line) - min(w.top for w in line) for line in lines]
    bands = [bottom - top for top, bottom in pictures.stretches(marks, 3)]
    tall = int(median(heights) if heights else max(bands, default=0))
    for line in lines:
        top, bottom = min(word.top for word in line), max(word.bottom for word in line)
        for word in line:
            marks[max(top - 3, 0) : bottom + 3, max(word.left - tall, 0) : word.right + tall] = (
                False
            )
    boxes = [
        (left, top, right, bottom)
        for top, bottom in pictures.stretches(marks, tall // 6)
        if 0.4 * tall < bottom - top < 2.5 * tall
        for left, right in pictures.stretches(marks[top:bottom].T, tall)
        if right - left > tall / 5
    ][:_MOST_MISSED]
    if not boxes:
        return lines
    strips = [ImageOps.expand(picture.crop(box), tall // 5, fill=255) for box in boxes]
    for (left, top, right, bottom), found in zip(
        boxes, recognise(strips, languages, LINE), strict=True
    ):
        words = [word for line in found for word in line]
        if words and _confidence(words) > _LEGIBLE:
            text = " ".join(word.text for word in words)
            # It goes after the last line that is above it in its own column.
            above = [
                n
                for n, line in enumerate(lines, 1)
                if line[0].top < top and any(w.left < right and left < w.right for w in line)
            ] or [n for n, line in enumerate(lines, 1) if line[0].bottom < top]
            lines.insert(
                max(above, default=0), [Word(text, _confidence(words), left, top, right, bottom)]
            )
    return lines


def _confidence(words: list[Word]) -> float:
    return fmean([word.confidence for word in words], [len(word.text) for word in words])


def _level(lines: Lines) -> bool:
    """Tesseract also reads text that runs down the page, but then gives its lines out of order."""
    words = [word for line in lines for word in line]
    return sum(w.right - w.left for w in words) > sum(w.bottom - w.top for w in words)


def _legible_letters(lines: Lines) -> int:
    sure = (word.text for line in lines for word in line if word.confidence > _SURE)
    return sum(len(text) for text in sure if len(text) > 2) if _level(lines) else 0
