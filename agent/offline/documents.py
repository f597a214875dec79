"""The `rag` graph's tasks with no model. It answers by quoting the best passage's best sentence."""

import re
from collections.abc import Awaitable, Callable
from typing import Any

from agent.offline.colloquial import as_written, formal
from agent.offline.confidence import OFFLINE_GATE, confidence, coverage
from agent.offline.intents import intent_of
from agent.offline.passages import candidates
from agent.offline.phrases import SAYS
from agent.offline.questions import is_question, is_vague, parts_of, refers_back, subject_words
from agent.rag.evidence import with_heading
from agent.rag.judging import running_step
from agent.rag.keywords import KeywordIndex
from agent.rag.prompts import PROMPTS, Analysis, Draft, Grades, Rewrite, Verdict
from agent.rag.state import Part, RagState, language_of
from hafiz.marks import escaped
from hafiz.splitting import sentences
from store_config.text import language, words

Json = dict[str, Any]


async def questions_in(question: str, before: str, answers_us: bool = False) -> list[str]:
    """The separate questions in a message, each made to stand alone."""
    first, *rest = parts_of(await _standalone(question, before, answers_us))
    return [first, *[await _standalone(part, first) for part in rest]]


async def _standalone(question: str, before: str, answers_us: bool = False) -> str:
    """A short follow-up with the subject of the question `before` added in brackets.

    The subject is added if the follow-up answers our own question, if it has a pronoun, or if one
    passage has the words of both.
    """
    own = set(subject_words(question))
    borrowed = " ".join(w.strip("?؟()") for w in before.split() if set(subject_words(w)) - own)
    if len(own) > 2 or not borrowed:
        return question
    joined, earlier = f"{question} ({borrowed})", set(subject_words(borrowed))
    if answers_us or refers_back(question):
        return joined
    texts = (with_heading(each["passage"]) for each in await candidates(joined))
    is_on_both = any(min(coverage(own, text), coverage(earlier, text)) > 0.6 for text in texts)
    return joined if is_on_both else question


async def _quotation(part: Part, state: RagState) -> tuple[str, float]:
    """The sentence to quote, and the confidence in it. The sentence is empty if that is too low."""
    question, ranking = part["question"], part["ranking"]
    if not ranking:
        return "", 0
    sure, logits = await confidence(part["queries"][-1], ranking, state["question"])
    threshold = state["options"]["min_confidence"]
    if sure < (OFFLINE_GATE if threshold is None else threshold):
        return "", sure
    options, index = sentences(ranking[0]["passage"]["text"]), KeywordIndex()
    for option in options:
        index.add(option, option)
    shared = index.search(" ".join(subject_words(formal(question))), len(options))
    logits = logits[1:] or [0.0] * len(options)
    best = max(range(len(options)), key=lambda n: logits[n] + 6 * shared.get(options[n], 0))
    # A line that ends in a colon only announces the answer.
    quote = " ".join(options[best:]) if options[best].endswith((":", "?", "؟")) else options[best]
    # A follow-up carries the earlier subject, whose words would select the earlier answer again.
    if question.endswith(")"):
        quote = " ".join(options)
    quote = escaped(" ".join(quote.split()))
    spoken = language_of(state)
    return (quote if language(quote) == spoken else SAYS["quote"][spoken].format(quote)), sure


async def _analyze(data: Json) -> Json:
    if is_vague(data["question"]) and not is_question(data["question"]):
        return {"route": "off_topic"}
    last = data["history"][-1] if data["history"] else {"question": "", "answer": ""}
    questions = await questions_in(data["question"], last["question"], is_question(last["answer"]))
    if all(map(is_vague, questions)):
        return {"route": "ambiguous"}
    return {"questions": list(map(formal, questions))}


async def _grade(data: Json) -> Json:
    """Rules cannot read, so they keep retrieval's first choice."""
    return {"relevant": [item["passages"][0]["cite"] for item in data["items"] if item["passages"]]}


async def _generate(data: Json) -> Json:
    asked, answers, confidences = data["question"], {}, [0.0]
    state = running_step.get().state
    can_analyse = state["options"]["mode"] != "linear" and "analyze" not in state["trace"]
    if can_analyse and (is_vague(asked) or len(parts_of(asked)) > 1):
        return {"unclear": True, "confidence": 0}
    for part in state["parts"]:
        question, ranking = part["question"], part["ranking"]
        quote, sure = await _quotation(part, state)
        confidences.append(sure)
        best = ranking[0]["passage"] if ranking else None
        if quote and best in state["evidence"]:
            answers[question] = f"{quote} [{state['evidence'].index(best) + 1}]"
    declined = SAYS["part"][language_of(state)]
    paragraphs = [answers.get(part) or declined.format(escaped(part)) for part in data["parts"]]
    answer = "\n\n".join(dict.fromkeys(paragraphs))
    return {"answerable": bool(answers), "answer": answer, "confidence": max(confidences)}


async def _check(data: Json) -> Json:
    """Its own drafts are quotations, so it only looks for the sentences that it cited."""
    known = " ".join(word for passage in data["passages"] for word in words(passage["text"]))
    framing = "|".join(re.escape(phrase.format("")) for phrase in SAYS["quote"].values())
    claims = re.findall(rf"^(?:{framing})?(.*) \[\d+\]$", data["answer"], re.MULTILINE)
    unsupported = [claim for claim in claims if " ".join(words(claim)) not in known]
    return {"unsupported": unsupported, "faithfulness": float(bool(claims) and not unsupported)}


async def _rewrite(data: Json) -> Json:
    return {"queries": [as_written(intent_of(item["question"]).rest) for item in data["items"]]}


TASKS: dict[str, Callable[[Json], Awaitable[Json]]] = {
    PROMPTS[Analysis]: _analyze,
    PROMPTS[Grades]: _grade,
    PROMPTS[Draft]: _generate,
    PROMPTS[Verdict]: _check,
    PROMPTS[Rewrite]: _rewrite,
}
