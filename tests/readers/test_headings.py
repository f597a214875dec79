"""Headings that only their looks mark as such."""

import pytest

from hafiz.readers.formats import read_bytes
from hafiz.splitting import split
from tests.readers.builders import Pdf, docx, paragraph, run, table

BOLD, LARGE = "<w:b/>", '<w:sz w:val="32"/>'
TEXT = "It is cleaned after each hire, and checked by our mechanic once a month."
STYLES = (
    f'<w:style w:styleId="Strong"><w:rPr>{BOLD}</w:rPr></w:style>'
    f'<w:style w:styleId="Product"><w:basedOn w:val="Strong"/></w:style>'
    f'<w:style w:styleId="Heading2"><w:rPr>{BOLD}{LARGE}</w:rPr></w:style>'
)


def line(text, settings=BOLD):
    return f"<w:p>{run(text, settings)}</w:p>"


def price(crowns):
    return paragraph(TEXT) + paragraph(f"It costs {crowns} crowns.")


def headings(body):
    return headings_of(docx(body, styles=STYLES), ".docx")


def headings_of(data, suffix):
    passages = split(read_bytes(data, suffix).text)
    return [each.heading for each in passages if "costs" in each.text]


@pytest.mark.parametrize(
    "title",
    [
        line,
        lambda name: line(name, LARGE),
        lambda name: line(name, '<w:u w:val="single"/>'),
        lambda name: line(name, '<w:rStyle w:val="Strong"/>'),
        lambda name: paragraph(name, "Product"),
        lambda name: f"<w:p>{run(name[:2], BOLD)}{run(name[2:], BOLD)}{run(' ')}</w:p>",
        lambda name: f"<w:p>{run(name, BOLD)}<w:r><w:br/></w:r>{run(TEXT)}</w:p>",
        lambda name: f"<w:p>{run(f'{name}. ', BOLD)}{run(TEXT)}</w:p>",
        lambda name: f"<w:tbl><w:tr><w:tc>{line(name)}</w:tc></w:tr></w:tbl>",
    ],
)
def test_each_price_stays_under_its_own_product(title):
    assert headings(title("Tandem") + price(40) + title("Cargo 2") + price(55)) == [
        "Tandem",
        "Cargo 2",
    ]


def test_arabic_has_a_bold_of_its_own():
    body = line("دراجة", "<w:bCs/>") + price(40) + line("Cargo", "<w:bCs/>") + price(55)
    assert headings(body) == ["دراجة"]


@pytest.mark.parametrize(
    "stressed",
    [
        line("Never ride it at night."),
        line("Deposit: 90 crowns"),
        line("90 crowns a day"),
        line("€90", LARGE),
        line("Helmets", '<w:b w:val="0"/>'),
        f"<w:p>{run('Note:', BOLD)}{run(' helmets are free')}</w:p>",
        "".join(map(line, ["Bell", "Lock", "Lamp", "Pump"])),
        table(["Size", "Rider"], ["S", "Child"]).replace("<w:r>", f"<w:r><w:rPr>{BOLD}</w:rPr>"),
    ],
)
def test_stressed_words_do_not_end_a_section(stressed):
    assert headings(line("Tandem") + paragraph(TEXT) + stressed + price(40)) == ["Tandem"]


def test_notes_that_begin_in_bold_are_no_headings():
    note, tip = (f"<w:p>{run(lead, BOLD)}{run(TEXT)}</w:p>" for lead in ("Note: ", "Tip: "))
    assert headings(line("Tandem") + paragraph(TEXT) * 2 + note + price(4) + tip + price(5)) == [
        "Tandem"
    ]


def test_nothing_stands_out_where_all_is_bold():
    assert headings(line("Tandem") + line(TEXT) + line("It costs 40 crowns.")) == [""]


@pytest.mark.parametrize(
    ("settings", "first", "second"),
    [(LARGE, "Hire", "Terms"), (BOLD, "Price", "Price"), (BOLD, "Hire:", "Terms:")],
)
def test_a_lesser_heading_keeps_the_product_above_it(settings, first, second):
    products = (("Tandem", first), ("Cargo", second))
    body = "".join(line(a, settings) + paragraph(TEXT) + line(b) + price(9) for a, b in products)
    assert headings(body) == [f"Tandem › {first}", f"Cargo › {second}"]


def test_they_mix_with_real_headings():
    body = paragraph("Bikes", "Heading1") + paragraph("Tandem", "Heading2") + line("Hire")
    body += price(40) + line("Cargo", BOLD + LARGE) + price(55)
    assert headings(body) == ["Bikes › Tandem › Hire", "Bikes › Cargo"]


@pytest.mark.parametrize("title", ["<p><b>{}</b></p>", "<div style='font-weight:700'>{}</div>"])
def test_in_a_page(title):
    sections = (f"{title.format(name)}<p>It costs <b>40</b>.</p>" for name in ("Tandem", "Cargo"))
    page = f"<div><h1>Bikes</h1>{''.join(sections)}</div>"
    assert headings_of(page.encode(), ".html") == ["Bikes › Tandem", "Bikes › Cargo"]


def test_in_a_pdf():
    pdf = Pdf()
    texts = ["Tandem", TEXT, "It costs 40 crowns.", "Cargo", TEXT, "It costs 55 crowns."]
    fonts = ["Test-Bold", "Test", "Test"] * 2
    page = "".join(pdf.text(t, y=700 - 12 * n, font=fonts[n]) for n, t in enumerate(texts))
    assert headings_of(pdf.save(page), ".pdf") == ["Tandem", "Cargo"]
