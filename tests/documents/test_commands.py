"""`hafiz ingest`, `docs` and `ask` against a real server."""

import json

import pytest

from hafiz.client import connect
from hafiz.readers import upload
from tests.documents.builders import PICTURE, Pdf
from tests.support.server import Server

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("server")) as running:
        assert running.cli("ingest", "--samples").stdout.startswith("4 added")
        yield running


@pytest.fixture
def hafiz(server, request):
    """The command line, on a collection of this test's own."""
    return lambda *args: server.cli(*args, "--collection", request.node.name)


def listed(hafiz):
    return [entry["source"] for entry in json.loads(hafiz("docs", "list", "--json").stdout)]


@pytest.mark.parametrize(
    ("question", "answer", "source"),
    [
        ("How many days of annual leave do I get?", "26", "leave.md"),
        ("كم يبلغ بدل السفر اليومي؟", "٦٠", "travel.md"),
        ("چند روز در هفته می‌تونم دورکاری کنم؟", "سه روز", "remote-work.md"),
    ],
)
def test_the_samples_give_a_cited_answer_in_each_language(server, question, answer, source):
    printed = server.cli("ask", question).stdout
    assert answer in printed
    assert f"\n[1] {source}, " in printed


def test_a_folder_is_kept_up_to_date_and_a_skipped_file_is_never_pruned(hafiz, tmp_path):
    for name in ("same", "edited", "deleted", "spoilt"):
        (tmp_path / f"{name}.md").write_text(f"This file will be {name}.")
    hafiz("ingest", tmp_path)
    (tmp_path / "edited.md").write_text("Now it says something else.")
    (tmp_path / "deleted.md").unlink()
    (tmp_path / "spoilt.md").write_bytes(b"\xff\xff")
    (tmp_path / "[red]new.md").write_text("A new one.")

    done = hafiz("ingest", tmp_path, "--prune")

    assert done.returncode == 0
    assert done.stdout.splitlines() == [
        "Removed deleted.md",
        "Skipped spoilt.md: not UTF-8: save it as UTF-8 (in Excel, as CSV UTF-8)",
        "1 added, 1 changed, 1 unchanged, 1 removed, 1 skipped.",
    ]
    assert listed(hafiz) == ["[red]new.md", "edited.md", "same.md", "spoilt.md"]
    assert "[red]new.md" in hafiz("docs", "list").stdout


def test_a_folder_with_nothing_readable_prunes_nothing(hafiz, tmp_path):
    hafiz("ingest", "--samples")
    assert "No files found" in hafiz("ingest", tmp_path, "--prune").stderr
    (tmp_path / "photo.jpg").write_text("x")
    assert hafiz("ingest", tmp_path, "--prune").returncode == 1
    assert len(listed(hafiz)) == 4


def test_a_citation_gives_its_page_even_after_a_scanned_one(hafiz, tmp_path):
    pdf = Pdf()
    page = pdf.text("Parking", y=750, size=20) + pdf.text("The garage closes at 22:00 every day.")
    (tmp_path / "site.pdf").write_bytes(pdf.save(PICTURE, page))
    assert "Partly read site.pdf: scanned page 1 not read" in hafiz("ingest", tmp_path).stdout
    assert "[1] site.pdf, page 2, Parking" in hafiz("ask", "When does the garage close?").stdout


def test_removing_an_unknown_name_removes_nothing(hafiz):
    hafiz("ingest", "--samples")
    refused = hafiz("docs", "remove", "leave.md", "typo.md")
    assert refused.returncode == 1
    assert "typo.md" in refused.stderr
    assert hafiz("docs", "remove", "leave.md").stdout == "Removed leave.md\n"
    assert "leave.md" not in listed(hafiz)


async def test_many_files_go_in_batches_with_progress(server, tmp_path):
    for n in range(150):
        (tmp_path / f"{n}.txt").write_text(f"Note {n}.")
    seen = []
    async with connect(server.url) as connection:
        report = await upload.ingest(
            connection,
            [tmp_path],
            collection="many",
            exclude={"0.txt"},
            progress=lambda done, total: seen.append(done),
        )
    assert sorted(report.added) == sorted(f"{n}.txt" for n in range(1, 150))
    assert seen == sorted(seen)
    assert seen[-1] == 149
    assert any(0 < done < 100 for done in seen)


async def test_a_question_leaves_no_thread_behind_unless_it_names_one(server):
    threads = server.client().threads
    before = await threads.count()
    output = json.loads(server.cli("ask", "How long is parental leave?", "--json").stdout)
    assert output["status"] == "answered"
    assert await threads.count() == before
    server.cli("ask", "How long is parental leave?", "--thread", "hr")
    assert await threads.count() == before + 1


def test_a_paused_answer_says_how_to_go_on(tmp_path):
    with Server(tmp_path, env={"HAFIZ_MIN_CONFIDENCE": "1"}) as strict:
        strict.cli("ingest", "--samples")
        assert "hafiz review" in strict.cli("ask", "How long is sick leave?", "--review").stdout
