"""The offline model's names from release 0.1.0."""

import json
from typing import Any

from langchain_core.messages import BaseMessage

from agent import offline
from agent.offline.confidence import probability, read_closely, signs
from agent.offline.documents import quotation
from agent.offline.questions import is_follow_up, subject_words
from agent.rag.prompts import PROMPTS
from agent.rag.retrieval import Ranked

STRONG, MODEL_GATE = 0.75, 0.05


async def confidence(query: str, ranking: list[Ranked], *, asked: str) -> float:
    if not (found := [each._asdict() for each in ranking]):
        return 0.0
    return probability(signs(query, found, await read_closely(query, found), asked))


async def rules(messages: list[BaseMessage], tools: list[str]) -> str:
    """Answers a prompt of the `rag` graph, also one that comes without the search's details."""
    task = next(kind.__name__ for kind, prompt in PROMPTS.items() if prompt == messages[0].text)
    if task == "Draft" and "searches" not in messages[-1].additional_kwargs:
        data = json.loads(messages[-1].text)
        question, passage = data["question"], data["passages"][0]
        ranking = [{"passage": passage, "similarity": 0, "keywords": 0, "logit": None}]
        quote, _ = await quotation(question, question, question, ranking, 0)
        return json.dumps({"answerable": True, "answer": f"{quote} [{passage['n']}]"})
    asked = messages[-1].model_copy(
        update={"additional_kwargs": {"task": task} | messages[-1].additional_kwargs}
    )
    return str(await offline.reply([*messages[:-1], asked], tools))


def may_follow_up(question: str, history: list[Any]) -> bool:
    """Also where only a reader could tell, as the question is very short: "The price?"."""
    is_short = len(subject_words(question)) <= 2
    return is_follow_up(question, history) or bool(history and is_short)
