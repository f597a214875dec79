"""HTML and Markdown."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from readers.formats import read_bytes
from readers.long_tables import cells
from readers.splitting import split


def html(page):
    return read_bytes(page.encode(), ".html").text


def markdown(text):
    return read_bytes(text.encode(), ".md").text


@given(st.lists(st.lists(st.booleans(), min_size=3, max_size=3), min_size=1, max_size=6))
def test_a_cell_that_spans_rows_is_in_each_of_them(merges):
    owners = [[f"0{c}" for c in range(3)]]
    for r, row in enumerate(merges, 1):
        owners.append([owners[-1][c] if merged else f"{r}{c}" for c, merged in enumerate(row)])
    page = "<table><tr><th>A<th>B<th>C"
    for r, row in enumerate(owners):
        own = (name for name in row if name.startswith(str(r)))
        page += "<tr>" + "".join(f"<td rowspan={sum(n in o for o in owners)}>{n}" for n in own)
    assert [cells(line) for line in html(page).split("\n")[2:]] == owners


def test_a_header_of_two_rows_a_caption_and_a_label_across_the_table():
    assert html("""<table><caption>Fees</caption>
        <thead><tr><th rowspan=2>Room<th colspan=2>Price<tr><th>Day<th>Week</thead>
        <tr><td colspan=3>Upstairs<tr><td>Loft<td><td>90</table>""").split("\n") == [
        "Fees",
        "",
        "| Room | Price / Day | Price / Week |",
        "| --- | --- | --- |",
        "| Upstairs | | |",
        "| Loft | | 90 |",
    ]


@pytest.mark.parametrize(
    ("page", "read"),
    [
        ("<table><tr><th>Floor<td>3<tr><th>Lift<td>No</table>", "Floor: 3\nLift: No"),
        ("<table><tr><td>Logo<td><h1>Fees</h1><p>None.</table>", "Logo\n\n# Fees\n\nNone."),
        ("10<sup>&minus;6</sup> H<sub>2</sub>O, 2<sup>n+1</sup>", "10^−6 H₂O, 2^(n+1)"),
        ('۱۰<span style="vertical-align: super">۶</span>', "۱۰^۶"),
        ("<math><mfrac><mi>a</mi><msup><mi>b</mi><mn>2</mn></msup></mfrac></math>", "a/(b^2)"),
        ("<ol start=3 type=a><li>x<ol><li>y</ol><li value=9>z</ol>", "c. x\n  1. y\ni. z"),
        ("<input type=checkbox checked>Tea <input type=checkbox>Milk", "☒ Tea ☐ Milk"),
        (
            "<table><tr><th>Day<th>Fee<tr><th>Fri<td><tr><th>Sat<td>4</table>",
            "| Day | Fee |\n| --- | --- |\n| Fri | |\n| Sat | 4 |",
        ),
        ("<del>30</del> 20", "~~30~~ 20"),
        ("<pre>a\n  # b</pre>", "```\na\n  # b\n```"),
        ('True.<sup><a href="#cite-2">[2]</a></sup>', "True."),
        ("<body>One</body></html><p>Two", "One\n\nTwo"),
        (
            '<p>Free<sup><a href="#fn1">1</a></sup> to all. Ask.</p>'
            '<ol><li id=fn1>On Mondays. <a href="#fnref1">↩</a></ol>',
            "Free to all. († On Mondays.) Ask.",
        ),
    ],
)
def test_structure_survives(page, read):
    assert html(page) == read


@pytest.mark.parametrize(
    "folded",
    [
        "<button aria-controls=a>Fees</button><div id=a hidden>None.</div>",
        '<button data-bs-target="#a">Fees</button><div id=a class=collapse>None.</div>',
        '<button class=accordion>Fees</button><div style="display:none"><p>None.</div>',
        "<dl><dt><button aria-expanded=false>Fees</button><dd hidden>None.</dl>",
        "<details><summary>Fees</summary><p>None.</details>",
        "<div><button role=tab aria-controls=a>Fees</button></div><div id=a hidden>None.</div>",
    ],
)
def test_a_folded_answer_is_read_with_its_question(folded):
    menu = "<button aria-controls=m aria-expanded=false>Menu</button><nav id=m hidden>Home</nav>"
    page = f"{menu}{folded}<button>Print</button><p hidden>Saved!</p>"
    assert html(page).split() == ["Fees", "None."]


@pytest.mark.parametrize(
    ("label", "codec", "text"),
    [
        ("ISO-8859-1", "cp1252", "€5 – it’s"),
        ("us-ascii", "cp1252", "café"),
        ("x-cp1256", "cp1256", "پنج"),
        ("iso-8859-6", "iso8859-6", "خمسة"),
        ("utf-16", "utf-8", "پنج"),
        ("no-such-thing", "utf-8", "پنج"),
        ("windows-1256", "utf-8-sig", "پنج"),
    ],
)
def test_a_declared_encoding_means_what_it_means_to_a_browser(label, codec, text):
    page = f'<!-- <meta charset="koi8-r"> --><meta charset="{label}"><p>{text}'
    assert read_bytes(page.encode(codec), ".html").text == text


@pytest.mark.parametrize("tag", ["div", "span", "blockquote", "table><tr><td"])
def test_a_page_nested_500_deep_is_read(tag):
    assert html(f"<{tag}>" * 500 + "<h1>Deep</h1>Down here.") == "# Deep\n\nDown here."


@pytest.mark.parametrize(
    "block",
    [
        '---\ntitle: "Leave: a guide"\n# hide this\ntags:\n- hr\ndraft: false\n---',
        "---\ntitle: Leave: a guide\n...",
        "---\ntitle: >-\n  Leave:\n  a guide\n---",
        "+++\ntitle = 'Leave: a guide'\n[params]\ntoc = true\n+++",
        "---\ntitle: 'Leave: a guide'\n---\n# Leave: a guide\n",
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_front_matter_gives_the_title_and_nothing_else(block, newline):
    text = markdown(f"{block}\nAsk first.".replace("\n", newline))
    assert split(text) == [("Ask first.", "Leave: a guide", None)]


def test_prose_between_two_rules_is_not_front_matter():
    assert "Read this first." in markdown("---\nNote: urgent\n\nRead this first.\n\n---\nMore.")


def test_underlined_headings_footnotes_and_html_tables_in_markdown():
    code = "```\n\nkey\n---\n[^a]\n```"
    text = f"Fees\n====\n\nFree[^a] to\nall. Ask.\n\n{code}\n\n[^a]: On Mondays.\n"
    assert markdown(text) == f"# Fees\n\nFree to all. († On Mondays.) Ask.\n\n{code}"
    table = "<table><tr><th>A<th>B<tr><td rowspan=2>x<td>1<tr><td>2</table>"
    assert markdown(table).endswith("| x | 1 |\n| x | 2 |")


@pytest.mark.parametrize("marks", ["##\u00a0", "##\u2003", "\u200f## ", "##\u200f "])
def test_unseen_characters_do_not_hide_a_heading(marks):
    assert split(markdown(f"{marks}مهمان\nآزاد است.")) == [("آزاد است.", "مهمان", None)]
