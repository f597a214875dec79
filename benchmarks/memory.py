"""Memory recall, search time and import rate, against mem0 with the same embedder."""

import asyncio
import statistics
from itertools import cycle, islice
from typing import Any, NamedTuple

import typer

from agent.context import Context
from agent.memory.graph import graph
from benchmarks.common import Locomo, Peers, ask_peer, milliseconds, sqlite_store, timed
from hafiz.evaluation.locomo import Conversation, read_conversations
from store_config.embeddings import embeddings
from store_config.settings import settings


class Figures(NamedTuple):
    recall: float
    searches: list[float]
    rate: float

    def __str__(self) -> str:
        search = milliseconds(self.searches)
        return f"recall@10 {self.recall:.3f}; search {search}; import {self.rate:.0f}/s"


def main(locomo: Locomo, peers: Peers, conversations: int = 10, memories: int = 10_000) -> None:
    """Compare on the first CONVERSATIONS, then time Hafiz alone with MEMORIES for one user."""
    talks = read_conversations(locomo)[:conversations]
    work: list[Any] = [{"turns": t.turns, "questions": [p.text for p in t.probes]} for t in talks]
    embedder = {"embedder": settings().embeddings, "dims": settings().embedding_dims}
    theirs = score(talks, ask_peer(peers, "remember.py", {**embedder, "conversations": work}))
    embeddings.embed_query("warm up")
    ours = score(talks, [asyncio.run(measure(**each)) for each in work])

    print(f"{sum(len(talk.turns) for talk in talks)} turns, {len(ours.searches)} questions")
    print(f"mem0:  {theirs}\nHafiz: {ours}")
    slower = statistics.median(ours.searches) / statistics.median(theirs.searches)
    print(
        f"{ours.recall / theirs.recall:.2f}x the recall, {slower:.2f}x the search time, "
        f"{ours.rate / theirs.rate:.2f}x the import rate"
    )
    if memories:
        turns = islice(cycle(turn for talk in talks for turn in talk.turns), memories)
        numbered = [{**turn, "text": f"{turn['text']} ({n})"} for n, turn in enumerate(turns)]
        large = asyncio.run(measure(numbered, work[0]["questions"]))
        print(f"Hafiz with {memories:,} memories: search {milliseconds(large['searches'])}")


async def measure(turns: list[dict[str, str]], questions: list[str]) -> dict[str, Any]:
    """What peers/remember.py does with mem0, through the `memory` graph."""
    async with sqlite_store() as store:
        memory: Any = graph.copy({"store": store})

        async def run(**request: Any) -> tuple[float, Any]:
            return await timed(memory.ainvoke(request, context=Context(user_id="user")))

        importing, _ = await run(action="import", items=turns)
        results = [await run(action="search", query=each, limit=10) for each in questions]
    return {
        "importing": importing,
        "searches": [seconds for seconds, _ in results],
        "found": [[hit["ref"] for hit in output["memories"]] for _, output in results],
    }


def score(talks: list[Conversation], results: list[dict[str, Any]]) -> Figures:
    shares = [
        len(set(found) & set(probe.evidence)) / len(probe.evidence)
        for talk, result in zip(talks, results, strict=True)
        for probe, found in zip(talk.probes, result["found"], strict=True)
    ]
    searches = [seconds for result in results for seconds in result["searches"]]
    rate = sum(len(talk.turns) for talk in talks) / sum(each["importing"] for each in results)
    return Figures(statistics.mean(shares), searches, rate)


if __name__ == "__main__":
    typer.run(main)
