import json

import pytest

from hafiz.client import Failure
from hafiz.evaluation.folder import read_plan
from hafiz.evaluation.questions import Question, leave_out, read_questions, split

SOURCES = ["hr/leave.md", "ساعت.pdf"]
EXPECTED = [
    Question("1", "How long, in days?", ("26", "twenty-six"), "hr/leave.md"),
    Question("2", "ساعت کاری چیست؟", ("۹ تا ۵",), "ساعت.pdf"),
    Question("3", "Who is the CEO?"),
]
CSV = (
    "question,answer,doc\n"
    '"How long, in days?",26 | twenty-six,leave\nساعت کاری چیست؟,۹ تا ۵,ساعت\nWho is the CEO?,,\n'
)
SEMICOLONS = CSV.replace(",", ";").replace('"How long; in days?"', "How long, in days?")
RECORDS = [
    {"question": "How long, in days?", "answers": [26, "twenty-six"], "doc": "HR\\Leave.md"},
    {"Question": " ساعت کاری چیست؟", "Answer": "۹ تا ۵", "source": "ساعت.pdf", "note": 1},
    {"question": "Who is the CEO?", "answers": None, "doc": "not checked"},
]
JSONL = "".join(json.dumps(record) + "\n" for record in RECORDS)


def read(tmp_path, name, content, sources=SOURCES):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_questions(tmp_path / name, sources)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("q.csv", CSV),
        ("q.CSV", CSV.replace("\n", "\r\n").encode("utf-8-sig")),
        ("q.csv", CSV.replace("\n", "\r")),
        ("q.csv", f"sep=;\nOur questions;;\n\n{SEMICOLONS};;\n  \n"),
        ("q.tsv", SEMICOLONS.replace(";", "\t").encode("utf-16")),
        ("q.csv", CSV.replace("question,answer,doc", "Question , Expected Answer,FILE,")),
        ("q.csv", CSV.replace("question,answer,doc", "سؤال,پاسخ,سند")),
        ("q.csv", CSV.replace("26 | twenty-six", "\"['26', 'twenty-six']\"").replace(",,", ",[],")),
        ("q.csv", CSV.replace(",,", ",N/A,-")),
        ("q.csv", CSV.replace(",,", "")),
        ("q.csv", CSV.replace("26", "26.0").replace("the CEO", "the\xa0CEO")),
        ("q.jsonl", JSONL),
        ("q.jsonl", "\ufeff" + JSONL.replace("\n", "\r\n \r\n")),
        ("q.json", json.dumps(RECORDS, indent=2)),
        ("q.jsonl", JSONL.replace('[26, "twenty-six"]', '{"text": ["26", "twenty-six"]}')),
    ],
)
def test_files_as_people_save_them_give_the_same_questions(tmp_path, name, content):
    assert read(tmp_path, name, content) == EXPECTED


def test_zero_and_bracketed_prose_are_answers(tmp_path):
    rows = '{"question": "a", "answer": 0}\n{"question": "b", "answer": "[draft] yes"}'
    assert [q.answers for q in read(tmp_path, "q.jsonl", rows)] == [("0",), ("[draft] yes",)]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("q.csv", "question,answer\nسلام,خوب".encode("cp1256"), "not UTF-8"),
        ("q.csv", "question,doc\nWhy?,leave", 'header row with a "question" and an "answer"'),
        ("q.csv", "question,answer\n", "holds no questions"),
        ("q.csv", "question,answer\nA?,a\nWho, then?,me", "line 3: too many cells"),
        ("q.csv", 'question,answer\nA?,"a\nB?,b\n', "line 2: check the quotation marks"),
        ("q.csv", "question,answer\nA?,a\n,b", "line 3: the question is empty"),
        ("q.csv", "question,answer,doc\nA?,a,leaf", "line 2: there is no document 'leaf'"),
        ("q.jsonl", JSONL + "{oops}\n", "line 4: not valid JSON"),
        ("q.jsonl", '"Why?"', "line 1: expected an object"),
        ("q.jsonl", '{"question": "Why?", "gold": "x"}', 'no question has "answers"'),
        ("q.jsonl", '{"question": ["Why?"], "answers": []}', "line 1: expected text"),
        ("q.xlsx", "PK", "JSON Lines .* or CSV"),
    ],
)
def test_a_file_that_cannot_be_trusted_is_refused_with_its_cause(tmp_path, name, content, message):
    with pytest.raises(Failure, match=message):
        read(tmp_path, name, content)


def test_a_name_that_fits_two_documents_is_refused(tmp_path):
    with pytest.raises(Failure, match=r"could be a/leave\.md or b/leave\.md"):
        read(tmp_path, "q.csv", "question,answer,doc\nA?,a,leave", ["a/leave.md", "b/leave.md"])


def many(count=40):
    return [Question(str(n), f"Q{n}?", ("a",), f"doc{n % 8}.md") for n in range(count)]


def test_leaving_documents_out_makes_exactly_their_questions_unanswerable():
    questions, left_out = leave_out(many(), 0.25, seed=1)
    assert len(left_out) == 2
    assert [q.id for q in questions if not q.answers] == [q.id for q in many() if q.doc in left_out]
    assert leave_out(many(), 0.25, seed=1)[1] == left_out != leave_out(many(), 0.25, seed=2)[1]


def test_the_fitted_and_reported_parts_share_no_question_and_both_have_each_kind():
    questions, _ = leave_out(many(), 0.25, seed=0)
    fitted, reported = split(questions, 0.4, seed=0)
    assert sorted(fitted + reported, key=lambda q: int(q.id)) == questions
    assert [sum(not q.answers for q in part) for part in (fitted, reported)] == [4, 6]
    with pytest.raises(Failure, match="two unanswerable"):
        split(many(), 0.5, seed=0)


@pytest.mark.needs("hafiz/ingestion")
def test_questions_and_reports_beside_the_documents_are_not_documents(tmp_path):
    for name in ("leave.md", "questionnaire.csv", "hafiz-eval.html", "mine.html"):
        (tmp_path / name).write_text("text")
    (tmp_path / "Questions.CSV").write_text("question,answer,doc\nA?,a,leave")
    plan = read_plan(tmp_path, results=[tmp_path / "mine.html"])
    assert plan.not_documents == ["Questions.CSV", "hafiz-eval.html", "mine.html"]
    (tmp_path / "questions_en.jsonl").write_text(JSONL)
    with pytest.raises(Failure, match="Choose one with --questions"):
        read_plan(tmp_path)


@pytest.mark.needs("hafiz/ingestion")
def test_a_translation_changes_the_wording_but_not_what_a_passage_must_hold(tmp_path):
    (tmp_path / "a.md").write_text("text")
    (tmp_path / "questions.csv").write_text("id,question,answer\nx,كم؟,ستة\ny,من؟,", "utf-8")
    english = tmp_path / "questions-en.csv"
    english.write_text("id,question,answer\ny,Who?,\nx,How many?,six")
    assert read_plan(tmp_path, translation=english).to_report == [
        Question("x", "How many?", ("ستة", "six"), evidence=("ستة",)),
        Question("y", "Who?"),
    ]
    english.write_text("id,question,answer\nx,How many?,six")
    with pytest.raises(Failure, match="no question with the id 'y'"):
        read_plan(tmp_path, translation=english)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("{'question': 'Why?'}", "straight double quotation marks"),
        ("{“question”: “Why?”}", "straight double quotation marks"),
        ('{"question": "Why?",}', "last comma"),
        ('{"question": "Why?" "answers": []}', "comma is missing"),
        ('{"question": "Why?"، "answers": []}', "Latin comma"),
        ('{"question": "Why?", "answers": None}', "write null"),
        ('{"question": "Why?', 'no closing "'),
        ('{"question": "Why?"', "ends before"),
        ('{"doc": "hr\\leave.md"}', "backslash"),
        ('{"question": ' + "[" * 100_000, "nested"),
        ('{"id": ' + "9" * 5_000 + "}", "digits"),
    ],
    ids=lambda text: text[:25],
)
def test_bad_json_is_explained_in_the_users_terms_with_its_line(tmp_path, line, cause):
    (path := tmp_path / "q.jsonl").write_text(JSONL + line, "utf-8")
    with pytest.raises(Failure, match=f"line 4: not valid JSON: .*{cause}"):
        read_questions(path, [])
