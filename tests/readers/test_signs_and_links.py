"""Signs from fonts such as Wingdings, and the addresses behind links, in every format."""

import pytest
from lxml import etree
from openpyxl import Workbook
from openpyxl.styles import Font
from pptx import Presentation

from hafiz.readers.formats import read_bytes
from hafiz.splitting import split
from tests.readers.builders import Pdf, docx, edited, run, saved

FORM = "https://example.org/leave?year=2024"


def in_word(xml, **parts):
    return read_bytes(docx(f"<w:p>{xml}</w:p>", **parts), ".docx")


def field(instruction, result=""):
    begin, separate, end = (
        f'<w:r><w:fldChar w:fldCharType="{kind}"/></w:r>' for kind in ("begin", "separate", "end")
    )
    halves = (instruction[:5], instruction[5:])
    code = "".join(f"<w:r><w:instrText>{half}</w:instrText></w:r>" for half in halves)
    return begin + code + separate + result + end


def slide_run(text):
    deck = Presentation()
    box = deck.slides.add_slide(deck.slide_layouts[6]).shapes.add_textbox(0, 0, 9, 9)
    piece = box.text_frame.paragraphs[0].add_run()
    piece.text = text
    return deck, box, piece


def word_sym(font, code):
    return in_word(f'{run("A ")}<w:r><w:sym w:font="{font}" w:char="F0{code:02X}"/></w:r>')


def word_typed(font, code):
    fonts = f'<w:rFonts w:ascii="{font}" w:hAnsi="{font}"/>'
    return in_word(run("A ") + run(bytes([code]).decode("cp1252"), fonts))


def word_field(font, code):
    return in_word(run("A ") + field(f' SYMBOL {code} \\f "{font}" \\s 10'))


def slide(font, code):
    deck, _, piece = slide_run(f"A {chr(0xF000 + code)}")
    settings = piece.font._element
    etree.SubElement(settings, settings.tag.replace("rPr", "sym"), typeface=font)
    return read_bytes(saved(deck), ".pptx")


def sheet(font, code):
    book = Workbook()
    book.active.append(["A", bytes([code]).decode("cp1252")])
    book.active["B1"].font = Font(name=font)
    return read_bytes(saved(book), ".xlsx")


def page(font, code):
    return read_bytes(f"A <span style='font-family:\"{font}\"'>&#{code};</span>".encode(), ".html")


def pdf_page(font, code):
    pdf, name = Pdf(), f"ABCDEF+{font.replace(' ', '')}"
    drawn = pdf.text("A ") + pdf.text(chr(0xF000 + code), x=60, font=name)
    return read_bytes(pdf.save(drawn), ".pdf")


@pytest.mark.parametrize("write", [word_sym, word_typed, word_field, slide, sheet, page, pdf_page])
@pytest.mark.parametrize(
    ("font", "code", "sign"),
    [
        ("Symbol", 0xBB, "≈"),
        ("Symbol", 0x57, "Ω"),
        ("Wingdings", 0xE8, "→"),
        ("Wingdings", 0x8C, "❶"),
        ("Wingdings 2", 0x4F, "✗"),
        ("Webdings", 0x61, "✓"),
        ("ZapfDingbats", 0x33, "✓"),
    ],
)
def test_a_sign_is_read_as_it_is_seen(write, font, code, sign):
    text, warning = write(font, code)
    assert (text.replace("|", "").split()[-2:], warning) == (["A", sign], "")


@pytest.mark.parametrize("write", [word_sym, slide, sheet])
def test_an_unknown_sign_is_no_letter_and_gets_a_warning(write):
    text, warning = write("Webdings", 0x21)
    assert ("\ufffd" in text, warning) == (True, "1 sign not read")


def test_a_pdf_that_names_another_font_than_the_one_typed_in_keeps_only_its_bullets():
    assert pdf_page("OpenSymbol", 0xB7) == ("A •", "")
    assert pdf_page("OpenSymbol", 0xE0) == ("A \ufffd", "1 character not read")


def with_link(data, part):
    kind = "http://schemas.openxmlformats.org/officeDocument/2006/relationships/hyperlink"
    link = f'<Relationship Id="a" Type="{kind}" Target="{FORM}" TargetMode="External"/>'
    return edited(data, part, "</Relationships>", f"{link}</Relationships>")


LABEL = run("this ") + run("form.", "<w:b/>")


@pytest.mark.parametrize(
    ("link", "address"),
    [
        (f'<w:hyperlink r:id="a">{LABEL}</w:hyperlink>', f" ({FORM})"),
        (f'<w:hyperlink r:id="a" w:anchor="top">{LABEL}</w:hyperlink>', f" ({FORM}#top)"),
        (f"<w:fldSimple w:instr='HYPERLINK \"{FORM}\"'>{LABEL}</w:fldSimple>", f" ({FORM})"),
        (field(f' HYPERLINK "{FORM}" \\o "Tip" ', LABEL), f" ({FORM})"),
        (field('HYPERLINK "mailto:hr@example.org?subject=Leave"', LABEL), " (hr@example.org)"),
        (field('HYPERLINK \\l "clause4"', LABEL), ""),
        (f'<w:hyperlink w:anchor="clause4">{LABEL}</w:hyperlink>', ""),
    ],
)
def test_a_link_in_word(link, address):
    data = docx(f"<w:p>{run('Use ')}{link}{run(' Sign it.')}</w:p>")
    text = read_bytes(with_link(data, "word/_rels/document.xml.rels"), ".docx").text
    assert text == f"Use this form{address}. Sign it."


@pytest.mark.parametrize(
    ("link", "text"),
    [
        (f'<a href="{FORM}">this <b>form</b></a>', f"this form ({FORM})"),
        ('<a href="https://www.example.org/">example.org</a>', "example.org"),
        ('<a href="https://example.org/%D9%81 a">it</a>', "it (https://example.org/ف%20a)"),
        (f'<a href="https://example.org/{"x" * 500}">it</a>', "it (https://example.org/…)"),
        ('<a href="forms/leave.pdf">it</a>', "it (forms/leave.pdf)"),
        ('<a href="/leave">it</a> <a href="javascript:go()">too</a>', "it too"),
        (f'<h1><a href="{FORM}">Leave</a></h1>', f"# Leave\n\n({FORM})"),
        (f'<a href="{FORM}"><h1>Leave</h1></a>', f"# Leave\n\n({FORM})"),
    ],
)
def test_a_link_in_a_page(link, text):
    assert read_bytes(link.encode(), ".html").text == text


@pytest.mark.parametrize("is_whole_shape", [False, True])
def test_a_link_on_a_slide(is_whole_shape):
    deck, box, piece = slide_run("this form")
    (box.click_action if is_whole_shape else piece).hyperlink.address = FORM
    assert read_bytes(saved(deck), ".pptx").text.endswith(f"this form ({FORM})")


def test_a_markdown_link_that_is_defined_elsewhere():
    text = f"Use [this form][a], [A] or `x[a]`, not [b].\n\n[a]: {FORM}"
    written = read_bytes(text.encode(), ".md").text
    assert written.startswith(f"Use [this form]({FORM}), [A]({FORM}) or `x[a]`, not [b].")


def test_links_in_a_sheet_do_not_change_its_layout():
    book = Workbook()
    for row in (["Form", "Days"], ["Leave", 5], [f'=HYPERLINK("{FORM}","Travel")', 9]):
        book.active.append(row)
    book.active["B2"].hyperlink = FORM
    assert split(read_bytes(saved(book), ".xlsx").text)[0].text.split("\n\n") == [
        f"Form: Leave; Days: 5 ({FORM})",
        f"Form: Travel ({FORM}); Days: 9",
    ]


def test_a_link_that_wraps_in_a_pdf_has_its_address_once():
    pdf = Pdf()
    drawn = pdf.text("To ask for any leave, please use this") + pdf.text("form. Sign it.", y=688)
    action = {"/S": "/URI", "/URI": FORM}
    areas = ([215, 697, 236, 709], [49, 685, 75, 697])
    links = [{"/Subtype": "/Link", "/Rect": area, "/A": action} for area in areas]
    text = read_bytes(pdf.save(drawn, fields=links), ".pdf").text
    assert text == f"To ask for any leave, please use this form ({FORM}). Sign it."
