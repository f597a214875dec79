"""`hafiz ingest`, `docs` and `ask` against a real server."""

import asyncio
import json
import subprocess
import sys

import pytest

from hafiz.client import Failure, connect
from hafiz.ingestion import upload, watching
from tests.readers.builders import PICTURE, Pdf
from tests.support.server import Server

pytestmark = [pytest.mark.slow, pytest.mark.needs("agent/offline")]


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
    assert done.stderr.endswith("can be read by every user.\n")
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


async def test_what_an_older_reader_stored_is_replaced_at_the_next_ingest(server, tmp_path):
    (tmp_path / "pond.html").write_text("<p>It holds 10<sup>6</sup> litres.")
    stored = {"documents": [{"source": "pond.html", "text": "It holds 106 litres."}]}
    async with connect(server.url) as connection:
        await connection.run("ingest", stored, collection="older")
        assert (await upload.ingest(connection, [tmp_path], collection="older")).changed


def test_show_prints_each_passage_with_its_place(server, tmp_path):
    path = tmp_path / "fees.md"
    path.write_text("---\ndate: 2024-05-06\n---\n# [red]Fees\nNone.\fAsk.")
    assert server.cli("docs", "show", path).stdout == (
        "[1] page 1, [red]Fees\nNone.\n\n[2] page 2, [red]Fees\nAsk.\n\n"
        "2 passages, dated 2024-05-06.\n"
    )
    shown = json.loads(server.cli("docs", "show", path, "--json").stdout)
    assert shown["passages"][1] == {"text": "Ask.", "heading": "[red]Fees", "page": 2}
    path.write_bytes(b"\xff")
    assert "not UTF-8" in server.cli("docs", "show", path).stderr


def test_output_is_utf_8_where_the_locale_has_no_arabic(server, tmp_path):
    path = tmp_path / "leave.md"
    path.write_text("إجازة", "utf-8")
    command = [sys.executable, "-m", "hafiz", "docs", "show", path]
    shown = subprocess.check_output(command, env=server.env | {"PYTHONIOENCODING": "cp1252"})
    assert "إجازة" in shown.decode("utf-8")


async def test_a_watched_folder_is_followed_but_its_loss_removes_nothing(
    server, tmp_path, monkeypatch
):
    monkeypatch.setattr(watching, "_SECONDS", 0.01)
    (folder := tmp_path / "team").mkdir()
    for name in ("kept", "edited", "deleted", "spoilt"):
        (folder / f"{name}.md").write_text(f"This file will be {name}.")
    async with connect(server.url) as connection, asyncio.timeout(120):
        await upload.ingest(connection, [folder], collection="watched")
        news = watching.follow(connection, [folder], watching.snapshot([folder]), "watched")
        (folder / "edited.md").write_text("Now it says something else.")
        (folder / "deleted.md").rename(folder / "moved.md")
        (folder / "spoilt.md").write_bytes(b"\xff\xff")
        report = await anext(news)
        assert (report.added, report.changed) == (["moved.md"], ["edited.md"])
        assert (report.removed, report.unchanged) == (["deleted.md"], [])
        assert [each["source"] for each in report.skipped] == ["spoilt.md"]

        folder.rename(tmp_path / "unplugged")
        assert "No such file or folder" in str(await anext(news))
        catalog = (await connection.run("ingest", {}, collection="watched"))["catalog"]
        assert len(catalog) == 4


def test_watch_starts_on_an_empty_folder_and_prints_a_line_for_each_change(server, tmp_path):
    command = [sys.executable, "-m", "hafiz", "ingest", tmp_path, "--watch", "--json"]
    command += ["--url", server.url, "--collection", "empty"]
    with subprocess.Popen(command, env=server.env, stdout=subprocess.PIPE) as process:
        try:
            assert json.loads(process.stdout.readline())["added"] == []
            (tmp_path / "new.md").write_text("A new one.")
            assert json.loads(process.stdout.readline())["added"] == ["new.md"]
        finally:
            process.kill()


async def test_an_ingest_that_loses_its_server_says_that_it_is_safe_to_repeat(tmp_path):
    (tmp_path / "long.md").write_text("\n\n".join(f"Rule {n} holds. " * 30 for n in range(900)))
    with Server(tmp_path / "server") as doomed:
        requests = []

        async def count(request):
            requests.append(request.method)

        async with connect(doomed.url) as connection:
            connection.sdk.http.client.event_hooks["request"].append(count)
            with pytest.raises(Failure, match="safe to run this again"):
                await upload.ingest(
                    connection,
                    [tmp_path / "long.md"],
                    progress=lambda done, total: done and doomed.kill(),
                )
    assert requests == ["POST", "POST"]  # and no attempt to rejoin the run


def test_a_namesake_in_a_second_folder_does_not_replace_the_first(hafiz, tmp_path):
    for folder, text in (("hr", "Leave is 24 days."), ("it", "Laptops last 4 years.")):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "policy.md").write_text(text)
    hafiz("ingest", tmp_path / "hr")
    refused = hafiz("ingest", tmp_path / "it")
    assert (refused.returncode, "another folder" in refused.stdout) == (1, True)
    (tmp_path / "hr/policy.md").write_text("Leave is 25 days.")
    assert "1 changed" in hafiz("ingest", tmp_path / "hr/policy.md").stdout
    assert "1 changed" in hafiz("ingest", tmp_path / "it", "--replace").stdout


def test_a_file_renamed_to_other_capitals_replaces_its_document(hafiz, tmp_path):
    (tmp_path / "parking.md").write_text("Parking costs 4 crowns.")
    hafiz("ingest", tmp_path)
    (tmp_path / "parking.md").rename(tmp_path / "Parking.md").write_text("Now it costs 6.")
    hafiz("ingest", tmp_path)
    assert listed(hafiz) == ["Parking.md"]

    other = tmp_path / "other" / "PARKING.md"
    other.parent.mkdir()
    other.write_text("It is free.")
    report = json.loads(hafiz("ingest", tmp_path / "Parking.md", other, "--json").stdout)
    assert [each["reason"][:9] for each in report["skipped"]] == ["same name"] * 2
    assert listed(hafiz) == ["Parking.md"]
