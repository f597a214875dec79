import pytest
from langchain.agents.middleware.human_in_the_loop import HITLRequest
from pydantic import TypeAdapter

from agent.rag.migrations import RAG_STATE
from hafiz_memory.errors import NewerData
from tests.rag.support import APPROVE, ASK_LEAVE, LEAVE, REJECT, UNKNOWN, draft, edit, model
from tests.support.graphs import on

DOUBTFUL = "Staff receive 26 days of paid holiday yearly [1]."


def pause(output):
    [interrupt] = output["__interrupt__"]
    return interrupt.value


@pytest.fixture
async def paused(library, openai):
    """The output of a run on thread "t" whose draft failed its check."""
    openai.reply = model(Draft=draft(DOUBTFUL), Verdict={"faithfulness": 0.4})
    return await library.ask(ASK_LEAVE, on("t"), human_review=True)


async def test_the_reviewer_sees_question_draft_score_and_sources(paused):
    request = pause(paused)
    assert (request["question"], request["draft"], request["score"]) == (ASK_LEAVE, DOUBTFUL, 0.4)
    assert LEAVE in request["sources"][0]["text"]
    [action] = TypeAdapter(HITLRequest).validate_python(request)["action_requests"]
    assert action["args"] == {"draft": DOUBTFUL}
    assert all(fact in action["description"] for fact in (ASK_LEAVE, "0.40", LEAVE))
    assert (paused["status"], paused["answer"]) == (None, "")


async def test_approving_gives_the_draft_and_generates_nothing(library, openai, paused):
    output = await library.resume(APPROVE, on("t"))
    assert (output["status"], output["answer"]) == ("answered", DOUBTFUL)
    assert output["trace"] == [*paused["trace"], "human_review", "finish"]
    assert output["llm_calls"] == paused["llm_calls"] == len(openai.requests)


async def test_an_edit_gets_its_own_citations(library, paused):
    output = await library.resume(edit("See here [۲]."), on("t"))
    assert output["answer"] == "See here [1]."
    assert output["citations"] == [pause(paused)["sources"][1] | {"n": 1}]


async def test_rejecting_abstains(library, paused):
    output = await library.resume(REJECT, on("t"))
    assert (output["status"], output["citations"]) == ("abstained", [])
    assert "26" not in output["answer"]


async def test_an_invalid_answer_leaves_the_review_open(library, paused):
    twice = {"decisions": APPROVE["decisions"] * 2}
    for invalid in (
        "yes",
        {"decisions": [{"type": "edit"}]},
        twice,
        edit(" "),
        edit("It is [42]."),
    ):
        request = pause(await library.resume(invalid, on("t")))
        assert request["notice"]
    assert "[42]" in request["notice"]
    assert (await library.resume(APPROVE, on("t")))["answer"] == DOUBTFUL


async def test_a_document_removed_during_the_review_is_not_cited(library, paused):
    await library.change({"remove": ["leave.md"]})
    output = await library.resume(APPROVE, on("t"))
    assert (output["status"], output["citations"]) == ("abstained", [])
    assert "documents changed" in output["answer"]


async def test_a_new_question_replaces_the_review(library, openai, paused):
    openai.reply = model()
    output = await library.ask("How often are laptops replaced?", on("t"))
    assert output["trace"] == ["retrieve", "rerank", "generate", "finish"]
    assert "three years" in output["answer"]


@pytest.mark.parametrize(
    ("response", "status"), [(APPROVE, "abstained"), (edit("France."), "answered")]
)
@pytest.mark.needs("agent/offline")
async def test_a_reviewer_can_answer_what_the_documents_do_not(library, response, status):
    assert "don't know" in pause(await library.ask(UNKNOWN, on("t"), human_review=True))["draft"]
    assert (await library.resume(response, on("t")))["status"] == status


@pytest.mark.needs("agent/offline")
async def test_a_sound_answer_is_reviewed_only_if_all_must_be(library, configure):
    assert (await library.ask(ASK_LEAVE, human_review=True))["status"] == "answered"
    configure(HAFIZ_REQUIRE_REVIEW="all")
    assert LEAVE in pause(await library.ask(ASK_LEAVE))["draft"]


@pytest.mark.needs("agent/offline")
async def test_the_context_cannot_get_round_a_required_review(library, openai, configure):
    configure(HAFIZ_REQUIRE_REVIEW="failed")
    openai.reply = model(Draft=draft(f"{LEAVE} Always [1]."), Verdict={"faithfulness": 0.4})
    assert pause(await library.ask(ASK_LEAVE, human_review=False, mode="linear"))
    assert pause(await library.ask(UNKNOWN, model="offline", min_confidence=0))


async def test_a_paused_thread_is_migrated_and_a_newer_one_refused(library, paused, monkeypatch):
    def reword(state):
        return state | {"history": [{"question": "Migrated?", "answer": "Yes."}]}

    with monkeypatch.context() as patch:
        patch.setattr(RAG_STATE, "migrations", [*RAG_STATE.migrations, reword])
        assert (await library.resume(APPROVE, on("t")))["answer"] == DOUBTFUL
        assert (await library.rag.aget_state(on("t"))).values["history"][0]["answer"] == "Yes."
    with pytest.raises(NewerData):
        await library.ask(ASK_LEAVE, on("t"))
