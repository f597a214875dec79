import asyncio
import copy

import pytest

from agent.access import Refused
from agent.rag import ingest
from agent.rag.collection import DOCUMENT
from agent.rag.keywords import KeywordIndex
from hafiz_memory.errors import NewerData
from hafiz_memory.store import read_all
from store_config.embeddings import embeddings
from tests.rag.support import ASK_LEAVE, HANDBOOK, LAPTOPS, LEAVE, Library, documents
from tests.support.graphs import on

NAMESPACE = ("documents", "default", "all")


@pytest.fixture
def embedded(monkeypatch):
    """The texts that the store asks to have embedded."""
    texts, embed = [], embeddings.aembed_documents
    monkeypatch.setattr(embeddings, "aembed_documents", lambda new: texts.extend(new) or embed(new))
    return texts


def version(name, sections=3):
    return "\n".join(f"# Rule {n}\nThe {name} rule about gardens." for n in range(sections))


async def found(library, question="rule about gardens"):
    output = await library.ask(question, mode="linear")
    return [passage["text"] for passage in output["passages"]]


def another_process(library):
    """The same data behind another store object, which has a keyword index of its own."""
    return Library(copy.copy(library.store))


async def test_it_reports_what_happened_to_each_document(library):
    request = {
        "documents": documents({"leave.md": LEAVE, "remote.md": HANDBOOK["remote.md"], "a": "New"}),
        "remove": ["travel.md", "never-there.md"],
    }
    output = await library.change(request)
    assert [output[outcome] for outcome in ("added", "changed", "unchanged", "removed")] == [
        ["a"],
        ["leave.md"],
        ["remote.md"],
        ["travel.md"],
    ]
    assert {entry["source"]: entry["passages"] for entry in output["catalog"]} == {
        "a": 1,
        "it/equipment.pdf": 2,
        "leave.md": 1,
        "remote.md": 1,
    }


async def test_a_request_is_not_repeated_by_the_next_run_on_its_thread(library):
    await library.change({"keep": ["leave.md"]})
    await library.add({"a": "New"})
    assert [entry["source"] for entry in (await library.change({}))["catalog"]] == ["a", "leave.md"]


async def test_only_what_changed_is_embedded(library, embedded):
    await library.add(HANDBOOK)
    assert embedded == []
    await library.add({"leave.md": HANDBOOK["leave.md"].replace("20 weeks", "22 weeks")})
    assert len(set(embedded)) == 1


@pytest.mark.needs("agent/offline")
async def test_a_passage_that_moved_is_cited_on_its_new_page_without_embedding(library, embedded):
    await library.add({"it/equipment.pdf": HANDBOOK["it/equipment.pdf"].replace("\f", "\f\f")})
    assert embedded == []
    [citation] = (await library.ask("How often are laptops replaced?"))["citations"]
    assert (citation["text"], citation["page"]) == (LAPTOPS, 3)


async def test_what_was_cut_or_removed_is_gone(empty):
    await empty.add({"a": version("first", 3)})
    await empty.add({"a": version("first", 1)})
    assert len(await found(empty)) == 1
    await empty.change({"keep": []})
    assert await found(empty) == []
    assert await read_all(empty.store, NAMESPACE) == []


@pytest.mark.needs("agent/offline")
async def test_two_documents_share_a_paragraph(empty):
    await empty.add({"a": LEAVE, "b": LEAVE})
    await empty.change({"remove": ["a"]})
    assert [each["source"] for each in (await empty.ask(ASK_LEAVE))["citations"]] == ["b"]


async def test_collections_are_apart(library):
    await library.add({"a": version("other")}, collection="default.*")
    assert LEAVE not in str(await library.ask(ASK_LEAVE, collection="default.*"))
    assert "gardens" not in str(await found(library))


@pytest.mark.parametrize("writes", range(4))
async def test_an_interrupted_run_shows_one_whole_version_and_is_safe_to_repeat(
    empty, monkeypatch, writes
):
    await empty.add({"a": version("first")})
    write, left = type(empty.store).abatch, iter(range(writes))

    async def failing(store, operations):
        if hasattr(operations[0], "value") and next(left, None) is None:
            raise ConnectionError
        return await write(store, operations)

    with monkeypatch.context() as patch:
        patch.setattr(type(empty.store), "abatch", failing)
        with pytest.raises(ConnectionError):
            await empty.add({"a": version("second", 70)})
    expected = ["The first rule about gardens."] * 3
    if writes == 3:
        assert set(await found(another_process(empty))) == {"The second rule about gardens."}
    else:
        assert await found(another_process(empty)) == expected
    await empty.add({"a": version("third", 2)})
    assert len(await read_all(empty.store, NAMESPACE)) == 2 + 1


async def test_concurrent_versions_of_a_document_leave_one_whole(empty, monkeypatch):
    batch = type(empty.store).abatch

    async def yielding(store, operations):
        await asyncio.sleep(0)
        return await batch(store, operations)

    monkeypatch.setattr(type(empty.store), "abatch", yielding)
    writers = [another_process(empty) for _ in range(4)]
    await asyncio.gather(*(w.add({"a": version(f"v{n}")}) for n, w in enumerate(writers)))
    passages = await found(empty)
    assert len(passages) == 3
    assert len(set(passages)) == 1


async def test_a_change_in_one_process_is_at_once_right_in_another(empty):
    other = another_process(empty)
    for name in ("first", "second"):
        await empty.add({"a": version(name, 1)})
        assert await found(other) == [f"The {name} rule about gardens."]
    await empty.change({"remove": ["a"]})
    assert await found(other) == []


async def test_a_version_that_goes_live_during_a_search_is_found_whole(empty, monkeypatch):
    await empty.add({"a": version("first")})
    batch, updates = type(empty.store).abatch, [{"a": version("second")}]

    async def overtaken(store, ops):
        if getattr(ops[0], "query", None) and updates:
            await another_process(empty).add(updates.pop())
        return await batch(store, ops)

    monkeypatch.setattr(type(empty.store), "abatch", overtaken)
    assert await found(empty) == ["The second rule about gardens."] * 3


async def test_the_keyword_index_is_not_rebuilt_for_a_question(library, monkeypatch):
    indexed, add = [], KeywordIndex.add
    monkeypatch.setattr(KeywordIndex, "add", lambda *call: indexed.append(call[2]) or add(*call))
    await library.ask(ASK_LEAVE)
    assert LAPTOPS not in str(indexed)
    await another_process(library).ask(ASK_LEAVE)
    assert LAPTOPS in str(indexed)


@pytest.mark.parametrize(
    ("source", "text", "reason"),
    [
        ("leave.md", " \n\f---", "no text"),
        ("leave.md", "x" * (ingest.MAX_DOCUMENT_CHARS + 1), "longer than"),
        ("", "Text", "its name"),
        ("a\x00", "Text", "its name"),
    ],
    ids=["empty", "long", "nameless", "control"],
)
async def test_a_bad_document_is_skipped_and_loses_nothing(library, source, text, reason):
    output = await library.change({"documents": documents({source: text, "b": "Fine"}), "keep": []})
    assert reason in output["skipped"][0]["reason"]
    assert output["added"] == ["b"]
    assert ("leave.md" in output["removed"]) == (source != "leave.md")


@pytest.mark.parametrize(
    "request_",
    [
        {"documents": [{"source": "a"}]},
        {"keep": "leave.md"},
        {"documents": documents({str(n): "x" for n in range(1001)}), "keep": []},
    ],
)
async def test_a_bad_request_changes_nothing(library, request_):
    with pytest.raises(Refused, match=r"Invalid input at|One run takes"):
        await library.change(request_)
    assert len((await library.change({}))["catalog"]) == len(HANDBOOK)


@pytest.mark.parametrize(
    "request_",
    [{"documents": documents({"a": "x"})}, {"remove": ["a"]}, {"keep": []}, {"reembed": True}],
)
async def test_changes_need_the_admin_scope(library, request_):
    with pytest.raises(Refused, match="admin scope"):
        await library.change(request_, on("t", token_of="bob"))
    assert len((await library.change({}, on("t", token_of="bob")))["catalog"]) == len(HANDBOOK)
    await library.change(request_, on("u", token_of="ann", scopes=["admin"]))


@pytest.mark.needs("agent/offline")
async def test_another_embedder_is_refused_until_the_collection_is_embedded_again(
    library, openai, configure
):
    configure(HAFIZ_EMBEDDINGS="openai:text-embedding-3-small")
    restarted = another_process(library)
    for attempt in (restarted.ask(ASK_LEAVE), restarted.add({"a": "New"})):
        with pytest.raises(Refused, match="--reembed"):
            await attempt
    assert (await restarted.change({"reembed": True}))["reembedded"] == len(openai.embedded) == 6
    assert LEAVE in (await restarted.ask(ASK_LEAVE, model="offline"))["answer"]


async def test_old_records_are_migrated_and_newer_ones_refused(library, monkeypatch):
    def shout(record):
        return record | {"text": record["text"].upper()} if "text" in record else record

    with monkeypatch.context() as patch:
        patch.setattr(DOCUMENT, "migrations", [shout])
        later = another_process(library)
        assert LEAVE.upper() in str(await found(later, ASK_LEAVE))
        await later.add({"a": "New"})
    with pytest.raises(NewerData):
        await another_process(library).add({"a": "Older"})


async def test_a_namesake_from_elsewhere_neither_replaces_nor_removes(empty):
    async def send(text, origin, **more):
        document = {"source": "policy.md", "text": text, "origin": origin}
        output = await empty.change({"documents": [document], **more})
        return next(key for key in ("added", "changed", "unchanged", "skipped") if output[key])

    assert await send("Leave is 24 days.", "hr") == "added"
    assert await send("Laptops last 4 years.", "it") == "skipped"
    gone = {"remove": [{"source": "policy.md", "origin": "it"}]}
    assert (await empty.change(gone))["removed"] == []
    assert await send("Leave is 25 days.", "hr") == "changed"
    assert await send("Leave is 25 days.", "moved") == "unchanged"
    assert await send("Leave is 26 days.", "moved") == "changed"
    assert await send("Laptops last 4 years.", "it", replace=True) == "changed"
    assert (await empty.change(gone))["removed"] == ["policy.md"]


async def test_a_name_in_other_capitals_is_the_same_document(library):
    await library.add({"parking.md": "Parking costs 4 crowns."})
    output = await library.change({"documents": documents({"Parking.md": "Parking costs 6."})})
    assert (output["added"], output["removed"]) == (["Parking.md"], ["parking.md"])
    assert "Parking costs 4 crowns." not in await found(library, "What does parking cost?")


@pytest.mark.parametrize(
    "request_",
    [
        {"documents": [{"source": "Parking.md", "text": "It is 6.", "origin": "elsewhere"}]},
        {"documents": [{"source": "Parking.md", "text": "…"}], "keep": ["Parking.md"]},
        {"documents": documents({"Parking.md": "It is 6.", "PARKING.md": "It is 7."})},
    ],
)
async def test_one_that_is_skipped_leaves_the_old_spelling_in_place(library, request_):
    old = {"source": "parking.md", "text": "It is 4.", "origin": "here"}
    await library.change({"documents": [old]})
    output = await library.change(request_)
    assert len(output["skipped"]) == len(request_["documents"])
    names = [each["source"] for each in output["catalog"]]
    assert [name for name in names if name.lower() == "parking.md"] == ["parking.md"]
