"""What reaches the model for a user with a history, and what that history costs a turn."""

import asyncio
import json
import statistics
import time
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

from agent.rag.keywords import KeywordIndex, words
from benchmarks.common import Corpus, ask_peer, passages, sqlite_store
from benchmarks.scripted import Scripted, calling
from hafiz_memory.text import pieces
from store_config.settings import settings

app = typer.Typer()

ROOM = {"user": 7_000, "assistant": 3_000}
"""The characters that a baseline may recall of each side."""
NOISE = Path(__file__).with_name("noise.txt").read_text("utf-8").splitlines()
"""Model-written messages that have nothing to do with any of the chats."""
LANGUAGES = ("English", "Arabic", "Persian")
"""Each has a third of NOISE, in this order."""


@app.command()
def beam(
    folder: Path, peers: Annotated[Path | None, typer.Option(help="The Python with mem0.")] = None
) -> None:
    """The share of each question's evidence that is in the first request, and the noise."""
    chats = [json.loads(path.read_bytes()) for path in sorted(folder.glob("chat-*.json"))]
    recalled, noise = zip(*(asyncio.run(_recalled(chat)) for chat in chats), strict=True)
    report("Hafiz", chats, list(recalled))
    _report_noise(noise)
    report("BM25", chats, list(map(_by_keywords, chats)))
    if peers:
        report("mem0", chats, _by_mem0(chats, peers))


def turns_of(chat: Any) -> list[dict[str, str]]:
    if "items" in chat:
        return [{"user": item["text"], "assistant": item["reply"]} for item in chat["items"]]
    return [turn for session in chat["sessions"] for turn in session]


async def play(hafiz: Scripted, chat: Any) -> None:
    """A chat that comes as `items` is imported."""
    if "items" in chat:
        await hafiz.act("user", "import", items=chat["items"])
        return
    for number, turn in enumerate(turns_of(chat)):
        await hafiz.say("user", turn["user"], turn["assistant"], thread=f"t{number // 5}")


async def ask(hafiz: Scripted, questions: list[str]) -> list[tuple[str, int]]:
    """Each question's request, and by how much it is longer than a new user's."""
    bare = len(await hafiz.say("nobody", "?", learn=False)) - 1
    sent = [await hafiz.say("user", question, learn=False) for question in questions]
    return [(text, len(text) - len(q) - bare) for text, q in zip(sent, questions, strict=True)]


async def _recalled(chat: Any) -> tuple[list[tuple[str, int]], list[int]]:
    """What its questions get, and the characters that each message of NOISE gets."""
    async with sqlite_store() as store:
        await play(hafiz := Scripted(store), chat)
        recalled = await ask(hafiz, [each["question"] for each in chat["questions"]])
        return recalled, [size for _, size in await ask(hafiz, NOISE)]


def _report_noise(chats: Iterable[list[int]]) -> None:
    sizes = defaultdict[str, list[int]](list)
    for chat in chats:
        for number, size in enumerate(chat):
            sizes[LANGUAGES[number * len(LANGUAGES) // len(NOISE)]].append(size)
    for language, each in sizes.items():
        print(
            f"Noise in {language}: {statistics.mean(each):,.0f} characters on average, "
            f"{max(each):,} at most; {sum(size > 1500 for size in each)} of {len(each)} over 1,500"
        )


def _pieces(chat: Any) -> dict[str, str]:
    """Both sides in the same pieces as Hafiz's, by `role number`."""
    sides = [(role, turn[role]) for turn in turns_of(chat) for role in ROOM]
    cut = [(role, text[start:end]) for role, text in sides for start, end in pieces(text)]
    return {f"{role} {number}": text for number, (role, text) in enumerate(cut)}


def _filled(ranked: Iterable[str], texts: dict[str, str]) -> tuple[str, int]:
    room, kept = dict(ROOM), set()
    for key in ranked:
        if len(texts[key]) <= room[role := key.split()[0]]:
            room[role] -= len(texts[key])
            kept.add(key)
    recalled = "".join(text for key, text in texts.items() if key in kept)
    return recalled, len(recalled)


def _by_keywords(chat: Any) -> list[tuple[str, int]]:
    index, texts = KeywordIndex(), _pieces(chat)
    for key, text in texts.items():
        index.add(key, text)
    return [_filled(index.search(q["question"], len(texts)), texts) for q in chat["questions"]]


def _by_mem0(chats: list[Any], peers: Path) -> list[list[tuple[str, int]]]:
    """mem0 gets each message whole, as it would from an application, and has the same room."""
    texts = [
        {f"{role} {n}": turn[role] for n, turn in enumerate(turns_of(chat)) for role in ROOM}
        for chat in chats
    ]
    work = [
        {
            "turns": [{"ref": key, "text": text} for key, text in each.items()],
            "questions": [question["question"] for question in chat["questions"]],
        }
        for chat, each in zip(chats, texts, strict=True)
    ]
    request = {"embedder": settings().embeddings, "dims": settings().embedding_dims, "top": 100}
    results = ask_peer(peers, "remember.py", request | {"reranker": None, "conversations": work})
    return [
        [_filled(found, each) for found in result["found"]]
        for result, each in zip(results, texts, strict=True)
    ]


def holds(text: str, part: str) -> bool:
    return f" {' '.join(words(part))} " in f" {' '.join(words(text))} "


def report(name: str, chats: list[Any], recalled: list[list[tuple[str, int]]]) -> None:
    shares, sizes = defaultdict[str, list[float]](list), []
    for chat, results in zip(chats, recalled, strict=True):
        for question, (text, size) in zip(chat["questions"], results, strict=True):
            found = [(each["role"], holds(text, each["text"])) for each in question["evidence"]]
            shares["all"].append(statistics.mean(is_found for _, is_found in found))
            sizes.append(size)
            for role, is_found in found:
                shares[f"{role}'s"].append(is_found)
    figures = ", ".join(f"{side} {statistics.mean(each):.3f}" for side, each in shares.items())
    print(
        f"{name}: {figures}; {len(sizes)} questions, "
        f"{statistics.mean(sizes):,.0f} characters on average, {max(sizes):,} at most"
    )


@app.command()
def preferences(file: Path) -> None:
    """A user saves 100 of PrefEval's preferences. Is each in the request for its own question?"""
    rows = [json.loads(line) for line in file.read_text("utf-8").splitlines()]

    async def share(mine: list[dict[str, str]]) -> float:
        async with sqlite_store() as store:
            hafiz = Scripted(store)
            for text in (row["preference"] for row in mine):
                await hafiz.say("user", text, calling("remember", text=text, quote=text))
            sent = [await hafiz.say("user", row["question"], learn=False) for row in mine]
        return statistics.mean(holds(s, r["preference"]) for s, r in zip(sent, mine, strict=True))

    for start in (0, 1):
        print(f"Every other one from line {start + 1}: {asyncio.run(share(rows[start::2])):.2f}")


@app.command()
def facts(corpus: Corpus, turns: int = 40) -> None:
    """CPU time a turn, with 1,000 facts and with 10,000."""
    supply = passages(corpus)

    async def seconds(count: int) -> float:
        async with sqlite_store() as store:
            hafiz = Scripted(store)
            items = [{"kind": "fact", "text": f"{n} {next(supply)[:60]}"} for n in range(count)]
            await hafiz.act("user", "import", items=items)
            for _ in range(3):
                await hafiz.say("user", next(supply)[:80])
            start = time.process_time()
            for _ in range(turns):
                await hafiz.say("user", next(supply)[:80])
            return (time.process_time() - start) / turns

    few, many = asyncio.run(seconds(1_000)), asyncio.run(seconds(10_000))
    print(f"{few * 1000:.0f} ms and {many * 1000:.0f} ms: {many / few:.2f}x")


if __name__ == "__main__":
    app()
