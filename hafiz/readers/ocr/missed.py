"""Finding the lines and lone cells that Tesseract skipped, by the ink that no word covers."""

from functools import partial
from statistics import median

from PIL import Image, ImageOps

from hafiz.readers.ocr.picture import ink, stretches
from hafiz.readers.ocr.tesseract import LINE, Word, joined, recognise

LEGIBLE = 45  # Tesseract's confidence runs to 100

_MOST_MISSED = 150

Lines = list[list[Word]]


def with_missed(lines: Lines, picture: Image.Image, languages: str) -> Lines:
    """`lines`, and whatever else can be read when it is cut out and shown as a line by itself."""
    # Tesseract may also read one line twice, as two garbled lines that overlap. Drop both.
    found = list(map(joined, lines))
    lines = [line for line in lines if sum(map(partial(overlap, joined(line)), found)) < 2]
    marks, found = ink(picture), list(map(joined, lines))
    bands = [bottom - top for top, bottom in stretches(marks, 3)]
    tall = int(median(line.bottom - line.top for line in found) if found else max(bands, default=0))
    for line, whole in zip(lines, found, strict=True):
        rows = marks[max(whole.top - 3, 0) : whole.bottom + 3]
        for word in line:
            rows[:, max(word.left - tall // 2, 0) : word.right + tall // 2] = False
    boxes = [
        (left, top, right, bottom)
        for top, bottom in stretches(marks, tall // 6)
        if 0.4 * tall < bottom - top < 2.5 * tall
        for left, right in stretches(marks[top:bottom].T, tall)
        if right - left > tall / 5
    ][:_MOST_MISSED]
    strips = [ImageOps.expand(picture.crop(box), tall // 5, fill=255) for box in boxes]
    for box, read in zip(boxes, recognise(strips, languages, LINE) if boxes else [], strict=True):
        if read and joined(read[0]).confidence > LEGIBLE:
            left, top, _, bottom = box
            shift = left - tall // 5
            words = [
                Word(w.text, w.confidence, w.left + shift, top, w.right + shift, bottom)
                for w in read[0]
            ]
            insert(lines, words)
    return lines


def insert(lines: Lines, words: list[Word]) -> None:
    """Add a line after the last one that is above it, in its own column if there is one."""
    new = joined(words)
    above = [(n, line) for n, line in enumerate(map(joined, lines), 1) if line.top < new.top]
    column = [(n, line) for n, line in above if line.left < new.right and new.left < line.right]
    lines.insert(max((n for n, _ in column or above), default=0), words)


def overlap(one: Word, other: Word) -> bool:
    across = min(one.right, other.right) - max(one.left, other.left)
    down = min(one.bottom, other.bottom) - max(one.top, other.top)
    narrower = min(one.right - one.left, other.right - other.left)
    return (
        across > narrower / 2 and down > min(one.bottom - one.top, other.bottom - other.top) * 0.7
    )
