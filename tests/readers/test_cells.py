"""Cells with several lines, notes under a table, and workbooks as other programs write them."""

from datetime import date

import pytest
from openpyxl import Workbook
from openpyxl.styles import Font

from hafiz.readers.formats import read_bytes
from hafiz.splitting import split
from tests.readers.builders import docx, edited, paragraph, saved, strict, table

SHEET = "xl/worksheets/sheet1.xml"


@pytest.mark.parametrize("between", ["</w:t></w:r></w:p><w:p><w:r><w:t>", "</w:t><w:br/><w:t>"])
@pytest.mark.parametrize(
    ("row", "lines"),
    [
        (["Pool", "Adults 12/Children 6"], ["| Pool | Adults 12; Children 6 |"]),
        (["Pool", "Adults/12/Children/6"], ["| Pool | Adults: 12; Children: 6 |"]),
        (["Pool", "12/(6 in May)"], ["| Pool | 12 (6 in May) |"]),
        (["Adults/Children", "12/free"], ["| Adults | 12 |", "| Children | free |"]),
        (["Pool/Adults/Children", "/12/6"], ["| Pool |  |", "| Adults | 12 |", "| Children | 6 |"]),
    ],
)
def test_the_lines_of_a_word_cell_stay_apart(row, lines, between):
    body = table(["Ticket", f"Day{between}price"], [cell.replace("/", between) for cell in row])
    text = read_bytes(docx(body), ".docx").text
    assert text.split("\n") == ["| Ticket | Day price |", "| --- | --- |", *lines]


def workbook(*more):
    book = Workbook()
    rows = [
        ["Part", "Share", "Due"],
        ["Bolt", 0.5, date(2024, 5, 6)],
        ["Nut", 0.25, date(2024, 6, 7)],
    ]
    for row in [*rows, *more]:
        book.active.append(row)
    book.active["A1"].font = Font(color="FF112233")
    book.active["B2"].number_format = book.active["B3"].number_format = "0%"
    return saved(book)


ROWS = ["Part: Bolt; Share: 50%; Due: 2024-05-06", "Part: Nut; Share: 25%; Due: 2024-06-07"]


def paragraphs(data):
    return read_bytes(data, ".xlsx").text.split("\n\n")[1:]


def test_the_lines_of_a_sheets_cell_stay_apart():
    assert paragraphs(workbook(["M4 8\nM6 12", 1]))[-1] == "Part: M4 8; M6 12; Share: 1"


@pytest.mark.parametrize("gap", [[], [[]]])
def test_notes_under_a_table_are_neither_rows_nor_headings(gap):
    notes = ["* Prices of 2023", "** Bolts are new since 2024", "Ask at the desk."]
    assert paragraphs(workbook(*gap, *([note] for note in notes))) == ROWS + notes


def test_a_column_with_no_values_is_named():
    assert read_bytes(b"Part,Count,Checked\nBolt,4,\nNut,5,", ".csv").text.endswith(
        "empty: Checked"
    )


@pytest.mark.parametrize(
    ("part", "old", "new"),
    [
        ("xl/styles.xml", "</fills>", "<fill/></fills>"),
        ("xl/styles.xml", "FF112233", "red"),
        ("xl/styles.xml", '<family val="2"', '<family val="34"'),
        ("xl/styles.xml", "</borders>", '<border><left style="solid"/></border></borders>'),
        ("xl/workbook.xml", "<workbookView ", '<workbookView WindowWidth="9" '),
        ("xl/_rels/workbook.xml.rels", "styles.xml", "Styles.xml"),
        ("docProps/core.xml", "</dcterms:created>", "soon</dcterms:created>"),
        (SHEET, "<sheetView ", '<sheetView synchVertical="1" '),
        (SHEET, "<pageMargins ", '<pageSetup orientation="wide"/><pageMargins '),
        (SHEET, '<c r="A2"', '<c s="99" r="A2"'),
        (SHEET, ' r="B2"', ""),
        (SHEET, ' t="n"><v>45418<', ' t="d"><v>2024-05-06<'),
    ],
)
def test_what_does_not_bear_on_the_text_does_not_stop_a_workbook(part, old, new):
    assert paragraphs(edited(workbook(), part, old, new)) == ROWS


def test_strict_open_xml():
    assert paragraphs(strict(workbook())) == ROWS
    assert split(read_bytes(strict(docx(paragraph("Hello"))), ".docx").text)[0].text == "Hello"
