"""Which box of a slide belongs with which."""

import pytest
from pptx import Presentation
from pptx.util import Inches

from hafiz.readers.formats import read_bytes
from hafiz.splitting import split
from tests.readers.builders import saved, strict


def compared(*texts):
    deck = Presentation()
    slide = deck.slides.add_slide(deck.slide_layouts.get_by_name("Comparison"))
    for place, text in zip(slide.placeholders, ["Bins", *texts], strict=True):
        place.text = text
    return saved(deck)


def read(*rows, grouped=False):
    """Text boxes in rows, drawn last first. A star makes one bold, and a lone one is wide."""
    deck = Presentation()
    slide = deck.slides.add_slide(deck.slide_layouts[6])
    for r, row in reversed(list(enumerate(rows))):
        shapes = (slide.shapes.add_group_shape() if grouped else slide).shapes
        for c, text in enumerate(row):
            width = Inches(9 if len(row) == 1 else 2.8)
            box = shapes.add_textbox(Inches(3 * c), Inches(r + c / 20), width, Inches(0.8))
            box.text = text.lstrip("*")
            for piece in box.text_frame.paragraphs[0].runs:
                piece.font.bold = text.startswith("*")
    return " / ".join(filter(None, read_bytes(saved(deck), ".pptx").text.split("\n")[1:]))


@pytest.mark.parametrize("save", [bytes, strict])
@pytest.mark.parametrize("points", ["Jars", "Jars\nTins"])
def test_the_comparison_layout(points, save):
    text = read_bytes(save(compared("Recycle", points, "Bin", "Foam")), ".pptx").text
    assert text.replace("- ", "").split()[4:] == ["Recycle", *points.split(), "Bin", "Foam"]


def test_long_columns_keep_their_heads_in_every_passage():
    left, right = ("\n".join(f"{word} of kind {n}" for n in range(60)) for word in ("Jars", "Foam"))
    passages = split(read_bytes(compared("Recycle", left, "Bin", right), ".pptx").text)
    assert {(each.text[2:6], each.heading) for each in passages} == {
        ("Jars", "Slide 1: Bins › Recycle"),
        ("Foam", "Slide 1: Bins › Bin"),
    }


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize(
    ("rows", "text"),
    [
        ([["A", "B", "C"], ["a\nb", "c", "d\ne"]], "A / a / b / B / c / C / d / e"),
        ([["Top"], ["*A", "*B"], ["a", "b"], ["Foot"]], "Top / A / a / B / b / Foot"),
        ([["*A", "*B"], ["a", "b"], ["*C", "*D"], ["c", "d"]], "A / a / B / b / C / c / D / d"),
        ([["*A", "*B"], ["a\nb", ""]], "A / a / b / B"),
        ([["*A", "*B", ""], ["a\nb", "c", "Aside"]], "A / a / b / B / c / Aside"),
        ([["*Cost", "low"], ["*Risk", "a\nb"]], "Cost / low / Risk / a / b"),
        ([["*Cost", "a\nb"], ["*Risk", "c\nd"]], "Cost / a / b / Risk / c / d"),
        ([["Tea", "2"], ["Bun", "3"]], "| Tea | 2 | / | --- | --- | / | Bun | 3 |"),
    ],
)
def test_text_boxes(rows, text, grouped):
    assert read(*rows, grouped=grouped) == text


def test_columns_in_arabic():
    text = read_bytes(compared("ممنوع", "الغاز\nالطلاء", "مسموح", "المظلات\nالكتب"), ".pptx").text
    assert "مسموح\n\n- المظلات" in text
    assert "ممنوع\n\n- الغاز" in text
