"""How memories are ranked."""

import pytest

from agent.memory.ranking import rank_episodes


def episodes(*texts, day="2024-05-01", thread=None):
    at = f"{day}T10:00:00+00:00"
    return {
        text: {"id": text, "text": text, "at": at, "order": order, "thread": thread}
        for order, text in enumerate(texts)
    }


def best_first(scores):
    return sorted(scores, key=scores.get, reverse=True)


@pytest.mark.parametrize("asked", ["What did you call the puppy?", "اسم توله را چه گذاشتی؟"])
def test_a_matching_question_leads_to_the_turn_that_answers_it(asked):
    turns = episodes("We walked by the river.", asked, "Biscuit, of course.", "That suits him.")
    assert best_first(rank_episodes("puppy", turns, {asked: 1}))[0] == "Biscuit, of course."


@pytest.mark.parametrize("elsewhere", [{"day": "2024-05-02"}, {"thread": "other"}])
def test_a_match_lends_nothing_to_another_day_or_thread(elsewhere):
    turns = episodes("I have a puppy.", "He is brown.") | episodes("It rained.", **elsewhere)
    scores = rank_episodes("puppy", turns, {"I have a puppy.": 1})
    assert best_first(scores) == ["I have a puppy.", "He is brown."]


def test_news_that_ends_in_a_question_still_counts_as_news():
    news, asking = "I adopted a puppy last week. And you?", "Did I adopt a puppy some weeks back?"
    turns = episodes(news, thread="a") | episodes(asking, thread="b")
    scores = rank_episodes("puppy", turns, dict.fromkeys(turns, 1))
    assert scores[news] > 3 * scores[asking]


def test_a_long_paste_gains_nothing_by_its_length():
    turns = episodes("word " * 60, thread="a") | episodes("word " * 20_000, thread="b")
    assert len(set(rank_episodes("word", turns, dict.fromkeys(turns, 1)).values())) == 1


def test_the_speaker_that_is_asked_about_comes_first():
    turns = episodes("Nima: I run.", thread="a") | episodes("Sara: I run.", thread="b")
    scores = rank_episodes("What is Sara's sport?", turns, dict.fromkeys(turns, 1))
    assert best_first(scores)[0] == "Sara: I run."


async def test_turns_said_in_chat_rank_as_imported_ones_do(hafiz):
    turns = ["We moved house in spring. Have you ever moved?", "The garden has a fig tree.", "Bye!"]
    await hafiz.memory("import", "importer", items=[{"text": text} for text in turns])
    for text in turns:
        await hafiz.say(text, "chat", user_id="talker")
    imported, said = [
        [(hit["text"], hit["score"]) for hit in await hafiz.memory("search", user, query="house")]
        for user in ("importer", "talker")
    ]
    assert said == [(text, pytest.approx(score, abs=0.02)) for text, score in imported] != []


async def test_a_fact_comes_before_the_turn_that_gave_it(hafiz):
    await hafiz.say("Remember that I am allergic to peanuts")
    found = await hafiz.memory("search", query="What am I allergic to?")
    assert [hit["kind"] for hit in found] == ["semantic", "episodic"]
