"""Whether a lesson reaches the next similar turn, and stays out of unrelated ones.

The tasks in lessons/ are model-written. Each has the lesson that a model wrote for it when it was
given reflection's instruction, and had not seen the similar turn.
"""

import asyncio
import json
import re
import statistics
from collections import defaultdict
from pathlib import Path
from typing import Annotated, Any

import typer

from agent.memory_graphs import reflect
from benchmarks.common import Locomo, sqlite_store
from benchmarks.scripted import Scripted
from hafiz.evaluation.locomo import read_conversations
from hafiz_memory import Line, MemoryClient, Scope
from hafiz_memory.text import fold
from store_config.embeddings import embeddings

FOLDER = Path(__file__).with_name("lessons")
TASKS = [json.loads(line) for line in (FOLDER / "tasks.jsonl").read_text("utf-8").splitlines()]
UNRELATED = (FOLDER / "unrelated.txt").read_text("utf-8").splitlines()


def main(
    locomo: Locomo,
    model: Annotated[str, typer.Option(help="Also have this model answer, before and after.")] = "",
    every: Annotated[int, typer.Option(help="Ask it only every so many tasks.")] = 1,
) -> None:
    """Two users have 200 turns of LOCOMO each. One teaches every task, and an admin approves."""
    others = read_conversations(locomo)[0].turns[:200]
    for name, shares in asyncio.run(measure(others, model, every)).items():
        print(f"{name}: {statistics.mean(shares):.3f} of {len(shares)}")


async def measure(others: list[Any], model: str, every: int) -> dict[str, list[bool]]:
    found = defaultdict[str, list[bool]](list)
    async with sqlite_store() as store:
        hafiz = Scripted(store)
        for user in ("teacher", "other"):
            await hafiz.act(user, "import", items=others)
        if model:
            found["right before"] = [await is_right(hafiz, t, model) for t in TASKS[::every]]

        for number, task in enumerate(TASKS):
            thread = f"task {number}"
            await hafiz.say("teacher", task["ask"], task["wrong"], thread=thread)
            comments = []
            if task["source"] == "rating":
                rating = {"thread_id": thread, "rating": "down", "comment": task["feedback"]}
                await hafiz.act("teacher", "rate", **rating)
                sent = await hafiz.say("teacher", task["similar"], learn=False)
                found["a rating's comment, at once"].append(task["feedback"] in sent)
                comments = await hafiz.act("teacher", "list", kind="lesson", limit=1)
            [turn] = await hafiz.act("teacher", "list", kind="episodic", limit=1)
            lesson = task["lesson"] | {"turn": turn["id"], "for_team": True}
            lesson["replaces"] = comments[0]["id"] if comments else None
            with hafiz.answering(json.dumps({"lessons": [lesson]}), '{"impersonal": true}'):
                graph: Any = reflect.copy({"store": store})
                await graph.ainvoke({"thread_id": thread}, context={"user_id": "teacher"})

        for user, whose in (("teacher", "the same user"), ("other", "another user")):
            for task in TASKS:
                sent = await hafiz.say(user, task["similar"], learn=False)
                found[f"{whose}, a similar turn"].append(task["lesson"]["text"] in sent)
                rest = [each["lesson"]["text"] in sent for each in TASKS if each is not task]
                found[f"{whose}, another task's turn"] += rest
            for text in UNRELATED:
                sent = await hafiz.say(user, text, learn=False)
                shown = [each["lesson"]["text"] in sent for each in TASKS]
                found[f"{whose}, an unrelated turn"] += shown
                found[f"{whose}, an unrelated turn has any lesson"].append(any(shown))
            admin = MemoryClient(store, Scope(user="admin"), admin=True, embedder=embeddings)
            for each in await admin.alist(for_team=True):
                if isinstance(each, Line) and each.status == "proposed":
                    await admin.aapprove(each.id, for_team=True)
        if model:
            found["right after"] = [await is_right(hafiz, t, model) for t in TASKS[::every]]
    return found


async def is_right(hafiz: Scripted, task: dict[str, Any], model: str) -> bool:
    """Whether the other user's reply has what only the lesson could have told the model."""
    reply = await hafiz.reply_of(model, "other", task["similar"])
    return bool(re.search(fold(task["expect"]), fold(reply)))


if __name__ == "__main__":
    typer.run(main)
