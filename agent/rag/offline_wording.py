"""The offline model's rewording of questions."""

from agent.search.stopwords import content_words


def formal(question: str) -> str:
    return question


def with_synonyms(question: str) -> str:
    return question


def standalone(question: str, before: str) -> str:
    return f"{question} {' '.join(content_words(before))}"
