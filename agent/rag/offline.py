"""The offline model's rules for documents. It reads the same prompts, and answers by quoting."""

import json
from typing import Any

from langchain_core.messages import BaseMessage

from agent.models.structured import Form
from agent.rag.citations import unmarked
from agent.rag.colloquial import formal, with_synonyms
from agent.rag.prompts import PROMPTS, Analysis, Draft, Grades, Rewrite, Verdict
from agent.rag.questions import is_follow_up, is_vague, leans_on_context, parts_of, subject_words
from agent.rag.state import Exchange
from agent.search.keywords import KeywordIndex
from agent.search.rerank import rerank
from agent.search.stopwords import is_question
from readers.splitting import sentences
from store_config.text import words

Json = dict[str, Any]


async def rules(messages: list[BaseMessage], tools: list[str]) -> str:
    form = next(form for form, prompt in PROMPTS.items() if prompt == messages[0].text)
    filled: Form = await _RULES[form](**json.loads(messages[-1].text))
    return filled.model_dump_json()


async def _analyze(history: list[Exchange], question: str, language: str) -> Analysis:
    if is_vague(question) and not is_question(question):
        return Analysis(route="off_topic")
    if is_follow_up(question, history):
        question = _standalone(question, history[-1]["question"])
    if is_vague(question):
        return Analysis(route="ambiguous")
    first, *rest = parts_of(question)
    rest = [_standalone(part, first) if leans_on_context(part) else part for part in rest]
    return Analysis(questions=[formal(part) for part in (first, *rest)])


def _standalone(question: str, before: str) -> str:
    """Add the earlier subject, unless the question names enough to have one of its own."""
    own = subject_words(question)
    borrowed = [word for word in before.split() if set(subject_words(word)) - set(own)]
    if len(own) > 2 or not borrowed:
        return question
    return f"{question} ({' '.join(word.strip('?؟()') for word in borrowed)})"


async def _grade(items: list[Json]) -> Grades:
    """Rules cannot read, so they keep retrieval's first choice, and its rivals on shared words."""
    relevant = []
    for item in items:
        asked = set(subject_words(item["question"]))
        shared = {p["n"]: len(asked.intersection(words(p["text"]))) for p in item["passages"]}
        first = item["passages"][0]["n"]
        relevant += [n for n, count in shared.items() if n == first or count > shared[first]]
    return Grades(relevant=relevant)


async def _generate(passages: list[Json], question: str, language: str) -> Draft:
    """Quote the best sentence of the best passage."""
    passage, index = passages[0], KeywordIndex()
    options = sentences(passage["text"])
    for option in options:
        index.add(option, option)
    shared = index.search(" ".join(subject_words(question)), len(options))
    logits = await rerank(question, options) or [0.0] * len(options)
    best = max(range(len(options)), key=lambda n: logits[n] + 6 * shared.get(options[n], 0))
    # A line that ends in a colon only announces the answer.
    quote = " ".join(options[best:]) if options[best].endswith((":", "?", "؟")) else options[best]
    return Draft(answerable=True, answer=f"{' '.join(quote.split())} [{passage['n']}]")


async def _check(passages: list[Json], question: str, answer: str) -> Verdict:
    known = {word for passage in passages for word in words(passage["text"])}
    said = words(unmarked(answer))
    unsupported = [word for word in said if word not in known]
    return Verdict(unsupported=unsupported, faithfulness=1 - len(unsupported) / len(said))


async def _rewrite(items: list[Json]) -> Rewrite:
    return Rewrite(queries=[with_synonyms(item["question"]) for item in items])


_RULES: dict[type[Form], Any] = {
    Analysis: _analyze,
    Grades: _grade,
    Draft: _generate,
    Verdict: _check,
    Rewrite: _rewrite,
}
