import math

import pytest

from hafiz.readers.formats import read_bytes
from tests.readers.builders import Pdf, docx, paragraph

ROWS = [["Room", "Day", "Night"], *([f"Hall {n}", f"{n}10", f"{n}55"] for n in range(1, 9))]
GRID = "".join(f"45 {712 - 20 * n} m 345 {712 - 20 * n} l S\n" for n in range(10))
GRID += "".join(f"{45 + 100 * n} 712 m {45 + 100 * n} 532 l S\n" for n in range(4))


def cells(pdf):
    places = ((r, c, text) for r, row in enumerate(ROWS) for c, text in enumerate(row))
    return [pdf.text(text, 50 + 100 * c, 698 - 20 * r) for r, c, text in places]


def turned(degrees):
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return f"{cos:.4f} {sin:.4f} {-sin:.4f} {cos:.4f}"


@pytest.mark.parametrize("borders", ["", GRID], ids=["plain", "ruled"])
@pytest.mark.parametrize("place", [0, 13, 27], ids=["under", "amid", "over"])
@pytest.mark.parametrize(
    ("degrees", "size"), [(45, 60), (-30, 60), (8, 30), (20, 9), (0, 70), (90, 50)]
)
def test_a_watermark_is_read_once_and_changes_nothing_else(borders, place, degrees, size):
    pdf = Pdf()
    drawn = cells(pdf)
    clean = read_bytes(pdf.save(*[borders + "".join(drawn)] * 2), ".pdf").text.split("\f")
    drawn.insert(place, pdf.text("OLD DRAFT", 60, 600, size, turned(degrees)))
    marked = read_bytes(pdf.save(*[borders + "".join(drawn)] * 2), ".pdf").text.split("\f")
    assert "| Hall 5 | 510 | 555 |" in clean[0]
    assert marked == [f"{clean[0]}\n\nOLD DRAFT", clean[1]]


@pytest.mark.parametrize(("grey", "first"), [(0.8, "| Room"), (0, "# COPY"), (1, "# COPY")])
def test_a_pale_one_that_covers_nothing_is_no_heading(grey, first):
    pdf = Pdf()
    mark = f"q {grey} g {pdf.text('COPY', 60, 740, 50)} Q\n"
    assert read_bytes(pdf.save(mark + "".join(cells(pdf))), ".pdf").text.startswith(first)


def test_a_small_level_one_is_known_by_its_tag():
    pdf = Pdf()
    mark = f"/Artifact <</Subtype /Watermark>> BDC {pdf.text('COPY', 170, 598)} EMC\n"
    text = read_bytes(pdf.save(GRID + mark + "".join(cells(pdf))), ".pdf").text
    assert "| Hall 5 | 510 | 555 |" in text
    assert text.endswith("|\n\nCOPY")


def test_words_watermark_is_read():
    art = '<w:p><w:r><w:pict><shape><textpath string="DRAFT"/></shape></w:pict></w:r></w:p>'
    assert read_bytes(docx(art + paragraph("Open.")), ".docx").text == "DRAFT\n\nOpen."


def test_a_page_that_is_all_slanted_is_its_own_text():
    pdf = Pdf()
    page = pdf.text("Open on Fridays.", matrix=turned(30))
    assert read_bytes(pdf.save(page), ".pdf").text == "Open on Fridays."


@pytest.mark.parametrize(("degrees", "x"), [(90, 30), (-90, 570)])
@pytest.mark.parametrize(("size", "font"), [(20, "Test"), (10, "Test-Bold")])
def test_a_stamp_along_the_margin_is_no_heading(degrees, x, size, font):
    pdf, prose = Pdf(), "The gates of the garden open at nine and close at dusk."
    stamp = pdf.text("Preprint 4410 v2", x, 400, size, turned(degrees), font)
    page = [pdf.text("Gardens", 80, 740, 16), pdf.text(prose, 80), stamp, pdf.text(prose, 80, 660)]
    text = read_bytes(pdf.save("".join(page)), ".pdf").text
    assert text == f"# Gardens\n\n{prose}\n\nPreprint 4410 v2\n\n{prose}"


def test_a_page_that_is_printed_on_its_side_keeps_its_heading():
    pdf, prose = Pdf(), "The gates of the garden open at nine."
    page = pdf.text("Gardens", 80, 100, 16, turned(90)) + pdf.text(prose, 120, 100, 10, turned(90))
    assert read_bytes(pdf.save(page), ".pdf").text == f"# Gardens\n\n{prose}"
