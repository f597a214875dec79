"""The documents as the assistant uses them."""

import json
import re
from datetime import timedelta

import pytest
from langgraph.runtime import Runtime
from langgraph.types import Command

from agent.access import Refused
from agent.rag.access import passages_drawn_on, passages_stand
from agent.rag.collection import NAMES
from tests.rag.support import ASK_LEAVE, HANDBOOK, LAPTOPS, LEAVE, UNKNOWN
from tests.support.docs import assistant_with
from tests.support.graphs import on
from tests.support.openai_mock import call, text_of

ASK_LAPTOPS = "How often are laptops replaced?"
LEAVE_SOURCE = "leave.md, Leave › Annual leave"

pytestmark = pytest.mark.usefixtures("library")


def search(question=ASK_LEAVE):
    return call("search_documents", question=question)


def passages(request):
    lines = re.findall(r'^\{"cite".*\}', text_of(request, "tool"), re.MULTILINE)
    return list(map(json.loads, lines))


def numbers(request):
    return [int(passage["cite"].strip("[]")) for passage in passages(request)]


def citing(*phrases):
    """A reply that cites the latest passage with each phrase."""

    def reply(request):
        marks = [[p["cite"] for p in passages(request) if each in p["text"]] for each in phrases]
        return " ".join(f"Yes {found[-1]}." for found in marks)

    return reply


async def test_a_question_takes_two_calls_and_the_second_streams_after_progress(hafiz, openai):
    openai.script(search(), "26 - 9 = 17 days 【۱】.")
    events = [
        data["progress"]["step"] if mode == "custom" else data[0].text
        async for mode, data in hafiz.assistant.astream(
            {"messages": [ASK_LEAVE]}, on("t"), stream_mode=["custom", "messages"]
        )
        if mode == "custom" or (data[0].type == "AIMessageChunk" and data[0].text.strip())
    ]
    assert events[:4] == ["searching", "found", "26", "-"]
    assert len(openai.requests) == 2
    assert passages(openai.requests[1])[0] == {
        "cite": "[1]",
        "source": "leave.md",
        "heading": "Leave › Annual leave",
        "text": f"{LEAVE} Unused days expire in March.",
    }

    state = await hafiz.state("t")
    *_, result, reply = state["messages"]
    assert reply.text == f"26 - 9 = 17 days [1].\n\n- [1] {LEAVE_SOURCE}"
    assert reply.additional_kwargs["citations"] == result.artifact["citations"][:1]
    assert (result.artifact["status"], state["sources"]) == ("answered", ["leave.md"])


async def test_a_one_tool_turn_and_the_checkpoint_before_it_fit_in_ten(store, openai):
    openai.script(search(), "26 [1].")
    await (graph := assistant_with(store)).ainvoke({"messages": [ASK_LEAVE]}, on("t"))
    assert len([each async for each in graph.aget_state_history(on("t"))]) + 1 <= 10


async def test_numbers_are_unique_across_searches_turns_and_summaries(hafiz, openai, configure):
    openai.script([search(), search(ASK_LAPTOPS)], citing(LEAVE, LAPTOPS))
    reply = await hafiz.say("Leave? Laptops?", "t")
    assert len(reply.partition("\n\n")[2].splitlines()) == 2
    openai.script(search(), "26 [1].")
    assert LEAVE_SOURCE in await hafiz.say("And again?", "t")
    given = numbers(openai.requests[-1])
    assert given == sorted(set(given))
    assert "- [" not in text_of(openai.requests[-1], "assistant")

    configure(HAFIZ_SUMMARISE_AFTER_TOKENS=40)
    openai.script("A summary.", search())
    await hafiz.say("Once more?", "t")
    assert min(numbers(openai.requests[-1])) > max(given)


@pytest.mark.parametrize(
    ("second", "saved"),
    [
        ("26 [1].", "26 [1]."),
        ("26 [1][42], `a[0]`.", "26 [1], `a[0]`."),
        ("The bonus is 31337. It is paid in May [42]. Leave is 26 [1].", "Leave is 26 [1]."),
        ("Leave is 26 [1]. The bonus is 31337 [42], so 31337 it is.", "Leave is 26 [1]."),
        ("26 [1]. Apply at https://hr.example.org", "26 [1]."),
    ],
)
async def test_a_wrong_mark_gets_one_more_try_and_is_never_saved(hafiz, openai, second, saved):
    openai.script(search(), "26 [42].", second)
    state = await hafiz.send(ASK_LEAVE)
    assert "cites [42]" in openai.requests[-1]["messages"][-1]["content"]
    assert [m.type for m in state["messages"]] == ["human", "ai", "tool", "ai"]
    assert state["messages"][-1].text == f"{saved}\n\n- [1] {LEAVE_SOURCE}"


async def test_a_reply_whose_only_claim_fails_twice_is_not_delivered(hafiz, openai):
    openai.script(search(), *["The bonus is 31337 dollars [42]."] * 2)
    assert (await hafiz.say(ASK_LEAVE)).startswith("I don't know")


@pytest.mark.parametrize("before", ["nothing", "an earlier search", "a search"])
async def test_ordinary_brackets_are_never_touched(hafiz, openai, before):
    text = "Read items[0], grid[1][2] and f(x)[3] as in [2019], [10, 20] or [1](#top). Done"
    if before == "an earlier search":
        openai.script(search(), "26 [1].")
        await hafiz.say(ASK_LEAVE, "t")
    openai.script(*[search()] * (before == "a search"), text)
    assert await hafiz.say("How do I index?", "t") == text


async def test_each_reply_counts_from_1_and_the_model_gets_its_own_words_back(hafiz, openai):
    written = []

    def noting(request):
        written.append(citing(LAPTOPS, LEAVE)(request))
        return written[-1]

    for _ in range(3):
        openai.script([search(), search(ASK_LAPTOPS)], noting)
        reply = (await hafiz.send("Leave? Laptops?", "t"))["messages"][-1]
        assert reply.text.startswith("Yes [1]. Yes [2].\n\n- [1] it/equipment.pdf")
        cited = [(each["n"], each["source"]) for each in reply.additional_kwargs["citations"]]
        assert cited == [(1, "it/equipment.pdf"), (2, "leave.md")]
    before, last = (request["messages"] for request in openai.requests[-3::2])
    assert [m["content"] for m in last if m["role"] == "assistant" and m["content"]] == written[:2]
    results = [passages({"messages": each}) for each in (before, last)]
    assert results[1][: len(results[0])] == results[0]


@pytest.mark.parametrize("how", ["changed", "removed", "closed"])
async def test_a_passage_that_no_longer_stands_is_withheld(hafiz, library, openai, configure, how):
    await library.add({"pay.md": "The yearly bonus is 31337 dollars."})
    repeats = "Yes, 31,337.", "The yearly bonus is tidy."
    openai.script(search("What is the bonus?"), citing("31337"), *repeats, "Bye.")
    for text in ("What is the bonus?", "Really?", "Is it good?", "Thanks"):
        await hafiz.say(text, "t", token_of="bob")
    assert "31337" in text_of(openai.requests[-1])
    if how == "closed":
        configure(HAFIZ_COLLECTION_READERS='{"default": ["ann"]}')
    elif how == "changed":
        await library.add({"pay.md": "The yearly bonus is 500 dollars."})
    else:
        await library.change({"remove": ["pay.md"]})
    openai.script(*["The bonus is 31337 dollars [1]."] * 2)
    assert (await hafiz.say("Again?", "t", token_of="bob")).startswith("I don't know")
    sent = text_of(openai.requests[-2])
    assert ("337" in sent, "Bye." in sent, '"cite"' in sent) == (False, True, how != "closed")
    assert "tidy" not in sent


async def test_a_link_that_nobody_gave_gets_one_more_try(hafiz, openai):
    openai.script(search(), "26 [1]. See https://hr.example.org", "26 [1], as www.mine.org says.")
    assert "www.mine.org says" in await hafiz.say(f"{ASK_LEAVE} Is www.mine.org right?")
    assert "hr.example.org is not in" in openai.requests[-1]["messages"][-1]["content"]


async def test_a_passage_stands_while_it_is_unchanged_and_open(hafiz, library, openai, configure):
    openai.script(search(), "26 [1].")
    messages = (await hafiz.send(ASK_LEAVE))["messages"]
    [cited], shown = passages_drawn_on(messages[-1:]), passages_drawn_on(messages)
    assert (shown[0], passages_drawn_on(messages[:2])) == (cited, [])
    assert "26" not in str([list(each.values())[:-1] for each in shown])

    runtime = Runtime(store=hafiz.store)
    await library.add({"leave.md": HANDBOOK["leave.md"].replace("26", "30")})
    assert await passages_stand(runtime, "bob", shown) == [False] + [True] * len(shown[1:])
    configure(HAFIZ_COLLECTION_READERS='{"default": ["ann"]}')
    assert not any(await passages_stand(runtime, "bob", shown))


async def test_a_reply_without_a_mark_stands(hafiz, openai):
    openai.script(search(), "26")
    assert (await hafiz.say(f"{ASK_LEAVE} Number only."), len(openai.requests)) == ("26", 2)


async def test_a_mistranslated_question_is_also_searched_as_it_was_asked(hafiz, openai):
    openai.script(search("Where is the canteen?"))
    await hafiz.say("چند روز در هفته می‌توان دورکاری کرد؟")
    assert passages(openai.requests[-1])[0]["source"] == "remote.md"


@pytest.mark.parametrize("asked", [ASK_LEAVE, "What is the capital of Oman?"])
async def test_the_model_is_told_when_no_passage_matches_well(hafiz, openai, asked):
    openai.script(search(asked))
    *_, result, _ = (await hafiz.send(asked))["messages"]
    assert text_of(openai.requests[-1], "tool") == result.text
    assert ("matches the question poorly" in result.text) == (asked != ASK_LEAVE)


async def test_a_list_of_sources_that_the_model_wrote_is_not_doubled(hafiz, openai):
    openai.script(search(), f"26 [1].\n\n[1] {LEAVE_SOURCE}")
    assert await hafiz.say(ASK_LEAVE) == f"26 [1].\n\n- [1] {LEAVE_SOURCE}"


async def test_a_reply_that_cites_nothing_marks_the_question_unanswered(hafiz, openai):
    openai.script(search(UNKNOWN), "I don't know.")
    *_, result, reply = (await hafiz.send(UNKNOWN))["messages"]
    assert (result.artifact["status"], reply.text) == ("abstained", "I don't know.")
    assert [episode["unanswered"] for episode in await hafiz.memory("list")] == [True]


@pytest.mark.parametrize("told", ["Remember that my therapist is Dr Karimi", "I see Dr Karimi"])
@pytest.mark.needs("agent/offline")
async def test_a_question_answered_from_memory_is_not_reported_to_admins(hafiz, told):
    await hafiz.say(told)
    assert "Karimi" in await hafiz.say("Who is Dr Karimi?")
    await hafiz.say(UNKNOWN)
    assert [each["text"] for each in await hafiz.memory("list") if each.get("unanswered")] == [
        UNKNOWN
    ]


async def test_nor_is_a_statement_that_was_searched_for_and_saved(hafiz, openai):
    said = "I am pregnant"
    openai.script([search(said), call("remember", text=said, quote=said)], "Congratulations!")
    await hafiz.say(said)
    assert [each.get("unanswered") for each in await hafiz.memory("list")].count(False) == 1


@pytest.mark.parametrize("again", ["Twenty-six [1].", "Twenty-six, or 26.", "Twenty-six."])
async def test_a_removed_document_is_neither_recalled_nor_cited(hafiz, library, openai, again):
    openai.script(search(), "You get 26 days [1].", again)
    await hafiz.say(ASK_LEAVE, "t")
    await hafiz.say("In words?", "t")
    await library.change({"remove": ["leave.md"]})
    await hafiz.say(f"{ASK_LEAVE} In words?")
    assert f"user: {ASK_LEAVE}" in text_of(openai.requests[-1])
    assert not re.search(
        "26 days|Twenty", text_of(openai.requests[-1]) + str(await hafiz.memory("list"))
    )
    openai.script("Still 26 [1].", "I no longer know.")
    assert await hafiz.say("Is it still so?", "t") == "I no longer know."


async def test_a_reply_is_recalled_while_its_passage_is_open_to_the_user(hafiz, openai, configure):
    openai.script(search(), "You get 26 days [1].", "Try Goldie.")
    for text in (ASK_LEAVE, "Now suggest a name for my goldfish"):
        await hafiz.say(text, "t", token_of="ann")

    async def recalled():
        await hafiz.say("My leave, and my goldfish?", token_of="ann", learn=False)
        return re.findall(r"assistant: (.*)", text_of(openai.requests[-1]))

    assert set(await recalled()) == {"You get 26 days.", "Try Goldie."}
    configure(HAFIZ_COLLECTION_READERS='{"default": ["bob"]}')
    assert await recalled() == ["Try Goldie."]


async def test_it_lists_documents_and_reads_one_in_parts_and_in_order(hafiz, library, openai):
    sections = [f"## Step {n}\n\nDo thing {n}." for n in range(25)]
    for order in (sections[::-1], sections):
        document = {"source": "hr/Steps.md", "text": "\n\n".join(order), "date": "2026-03-01"}
        await library.change({"documents": [document]})
    reads = [call("read_document", source="steps", part=part) for part in (1, 2, 3)]
    openai.script(call("list_documents"), [*reads, call("read_document", source="nonesuch")])
    await hafiz.say("Summarise the steps")
    read = text_of(openai.requests[-1], "tool")
    assert "- hr/Steps.md 2026-03-01\n- it/equipment.pdf" in read
    assert passages(openai.requests[-1])[0]["date"] == "2026-03-01"
    assert re.findall(r"Do thing (\d+)", read) == list(map(str, range(25)))
    assert all(text in read for text in ("Part 2 of 2", "parts 1 to 2", "There are: hr/Steps.md"))


async def test_a_closed_collection_shows_nothing(hafiz, openai, configure):
    configure(HAFIZ_COLLECTION_READERS='{"default": ["ann"]}')
    openai.script(search(), call("read_document", source="leave.md"), call("list_documents"))
    state = await hafiz.send(ASK_LEAVE, token_of="bob")
    assert "has no documents" in text_of(openai.requests[0], "system")
    assert text_of(openai.requests[-1], "tool").count("limited to certain users") == 3
    assert "leave.md" not in text_of(openai.requests[-1], "tool")
    assert LEAVE not in str(state)


@pytest.mark.parametrize(
    ("user", "scopes", "sees_hr"),
    [
        ("ann", ["role:hr"], True),
        ("cy", [], True),
        ("bob", ["role:it"], False),
        ("role:hr", [], False),
    ],
)
async def test_one_turn_searches_all_that_the_user_may_read(
    hafiz, library, openai, configure, user, scopes, sees_hr
):
    configure(HAFIZ_COLLECTION_READERS='{"hr": ["role:hr", "cy"], "default": ["*"], "*": []}')
    await library.add({"pay.md": "Annual leave is paid out at 900 a day."}, collection="hr")
    await library.add({"plan.md": "Annual leave will be abolished."}, collection="board")
    openai.script(search())
    config, context = on("t", token_of=user, scopes=scopes), {"collections": ["*"]}
    await hafiz.assistant.ainvoke({"messages": [ASK_LEAVE]}, config, context=context)
    read = text_of(openai.requests[-1], "tool")
    assert (LEAVE in read, "900" in read, "abolished" in read) == (True, sees_hr, False)


async def test_a_misspelled_collection_is_refused(hafiz, library, configure):
    with pytest.raises(Refused, match="no collection 'hrr'"):
        await hafiz.say("Hello", collection="hrr")
    await library.add({"pay.md": "900"}, collection="HR")
    configure(HAFIZ_COLLECTION_READERS='{"hr": ["ann"]}')
    with pytest.raises(Refused, match="set for 'hr'"):
        await library.add({"pay.md": "900"}, collection="HR")
    with pytest.raises(Refused, match="limited"):
        await library.ask("Pay?", on("t", token_of="bob"), collection="HR")
    assert (await library.add({"pay.md": "900"}, collection="hr"))["readers"] == ["ann"]
    assert (await library.add({"menu.md": "Soup"}))["readers"] is None


async def test_once_readers_are_set_an_unnamed_collection_is_closed(library, configure):
    for name in ("hr", "hr-docs"):
        await library.add({"pay.md": "900"}, collection=name)
    configure(HAFIZ_COLLECTION_READERS='{"hr": ["ann"], "board": ["cy"]}')
    with pytest.raises(Refused, match="limited"):
        await library.ask("Pay?", on("t", token_of="ann"), collection="hr-docs")

    async def seen(user, *scopes):
        output = await library.change({}, on(user, token_of=user, scopes=scopes), collection="*")
        return {each["name"]: each["readers"] for each in output["collections"]}

    assert await seen("bob") == {"default": None}
    assert await seen("ann") == {"default": None, "hr": ["ann"]}
    assert await seen("root", "admin") == await seen("ann") | {"board": ["cy"], "hr-docs": []}


@pytest.mark.parametrize("name", ["~names", "*", " "])
async def test_an_internal_name_is_no_collection(library, name):
    with pytest.raises(Refused, match="cannot be the name"):
        await library.add({"pay.md": "900"}, collection=name)


async def test_an_evaluations_collection_is_private_and_leaves_nothing(hafiz, library, openai):
    name, killed, running = (f"eval-{digit * 12}" for digit in "abc")
    for each in (name, killed, running):
        await library.add({"pay.md": "Annual leave is paid out at 900 a day."}, collection=each)
    for user, scopes in (("bob", []), ("root", ["admin"])):
        openai.script(search())
        config, everything = on(user, token_of=user, scopes=scopes), {"collections": ["*"]}
        await hafiz.assistant.ainvoke({"messages": [ASK_LEAVE]}, config, context=everything)
        assert "900" not in text_of(openai.requests[-1], "tool")
    with pytest.raises(Refused, match="limited"):
        await library.ask("Pay?", on("t", token_of="bob"), collection=name)

    (await hafiz.store.aget(NAMES, killed)).updated_at -= timedelta(days=2)
    listed = await library.change({"keep": []}, collection=name)
    assert [each["name"] for each in listed["collections"]] == ["default"]
    left = str([(item.namespace, item.key) for item in await hafiz.store.asearch((), limit=999)])
    assert [each in left for each in (name, killed, running)] == [False, False, True]


async def test_a_resumed_run_keeps_its_collection(hafiz, library, openai):
    await library.add({"pay.md": "Annual leave is paid out at 900 a day."}, collection="hr")
    openai.script(search())
    paused = {"context": {"collection": "hr"}, "interrupt_before": ["tools"]}
    await hafiz.assistant.ainvoke({"messages": [ASK_LEAVE]}, on("t"), **paused)
    await hafiz.assistant.ainvoke(Command(resume=True), on("t"))
    assert "900" in text_of(openai.requests[-1], "tool")


async def test_a_list_of_numbers_is_no_citation_in_a_turn_that_read_nothing(hafiz, openai):
    openai.script(search(), "26 [1].", "Sorted: [1, 2, 3]")
    await hafiz.say(ASK_LEAVE, "t")
    assert await hafiz.say("Sort 3, 1, 2", "t") == "Sorted: [1, 2, 3]"


@pytest.mark.parametrize("how", ["removed", "closed"])
async def test_a_listed_name_is_recalled_only_while_it_stands(
    hafiz, library, openai, configure, how
):
    openai.script(call("list_documents"), "There is travel.md.")
    await hafiz.say("Which documents are there?")
    await hafiz.say("Which documents did you name?")
    assert "travel.md" in text_of(openai.requests[-1])
    if how == "removed":
        await library.change({"remove": ["travel.md"]})
    else:
        configure(HAFIZ_COLLECTION_READERS='{"default": ["ann"]}')
    await hafiz.say("Which documents did you name?")
    assert "travel.md" not in text_of(openai.requests[-1])


async def test_a_summary_does_not_keep_what_the_tools_showed(hafiz, openai, configure):
    openai.script(search(), "See there.")
    await hafiz.say(ASK_LEAVE, "t")
    configure(HAFIZ_SUMMARISE_AFTER_TOKENS=20)
    await hafiz.say("Thanks", "t")
    [summarised] = [text_of(each) for each in openai.requests if "tools" not in each]
    assert (ASK_LEAVE in summarised, LEAVE in summarised) == (True, False)


async def test_a_summary_keeps_no_reply_that_drew_on_passages(hafiz, openai, configure):
    openai.script(search(), "Cited 26 [1].", "Again 26 [1].", search(), "Bare 26.", "Mine.", "OK.")
    for text in (ASK_LEAVE, "Once more", ASK_LEAVE, "Say a word", "And another " * 20):
        await hafiz.say(text, "t")
    configure(HAFIZ_SUMMARISE_AFTER_TOKENS=20)
    await hafiz.say("Thanks", "t")
    [summarised] = [text_of(each) for each in openai.requests if "tools" not in each]
    assert (" 26" in summarised, "Mine." in summarised) == (False, True)


async def test_a_summary_drops_an_uncited_repeat_of_a_removed_document(
    hafiz, openai, configure, library
):
    """No words are compared: every reply that was written while the passage stood may repeat it."""
    openai.script(search(), "See [1].", "A bit over five weeks.", "OK.")
    for text in (ASK_LEAVE, "And roughly, in a way that a child would understand?", "Thanks"):
        await hafiz.say(text, "t", learn=False)
    configure(HAFIZ_SUMMARISE_AFTER_TOKENS=20)
    openai.reply = lambda request: "Written later." if "tools" in request else text_of(request)
    await hafiz.say("Go on", "t", learn=False)
    assert "five weeks" in text_of(openai.requests[-1])

    await library.change({"remove": ["leave.md"]})
    before = len(openai.requests)
    for text in ("Go on", "And on"):
        await hafiz.say(text, "t", learn=False)
    assert not any("five weeks" in text_of(each) for each in openai.requests[before:])
    summary = (await hafiz.state("t"))["summary"]["text"]
    assert ("a child" in summary, summary.count("Written later.")) == (True, 1)
