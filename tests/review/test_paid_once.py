"""Under `langgraph dev`, with several workers: opposite decisions at once, and a crash."""

import asyncio
import json
from contextlib import suppress

import pytest

from hafiz.client import Failure, connect
from tests.support.openai_mock import OpenAIMock
from tests.support.sdk import LIGHT, SECRET, Model, token, tool
from tests.support.server import ROOT, Server

pytestmark = pytest.mark.slow


class Till(Server):
    def command(self):
        return [*super().command(), "--n-jobs-per-worker=4"]

    def paid(self, order):
        file = self.home / "paid.txt"
        return file.read_text().split().count(order) if file.exists() else 0


@pytest.fixture(scope="module")
def till(tmp_path_factory):
    env = LIGHT | {"HAFIZ_AUTH_SECRET": SECRET, "HAFIZ_REFLECT_AFTER_SECONDS": "0"}
    with OpenAIMock(Model()) as mock:
        server = Till(tmp_path_factory.mktemp("till"), durable=False, env=env | mock.env)
        config = json.loads((ROOT / "langgraph.json").read_text())
        config["graphs"]["assistant"] = {"path": f"{ROOT}/tests/review/till.py:graph"}
        (server.home / "langgraph.json").write_text(json.dumps(config))
        with server:
            yield server


async def ask(till, order):
    """Returns the thread and the ticket."""
    async with connect(till.url, token("bob")) as bob:
        thread, message = await bob.thread(), tool("refund", order=order, amount=40)
        output = await bob.run("assistant", {"messages": [message]}, thread=thread)
    return thread, output["__interrupt__"][0]["value"]["ticket"]


async def review(till, staff, **input):
    async with connect(till.url, token(staff, "admin")) as server:
        return await server.run("review", input)


def decide(till, staff, ticket, **decision):
    return review(till, staff, ticket=ticket, response={"decisions": [decision]})


async def reply_in(till, thread):
    sdk = till.client(token("bob"))
    for run in await sdk.runs.list(thread):
        await sdk.runs.join(thread, run["run_id"])
    return (await sdk.threads.get_state(thread))["values"]["messages"][-1]["content"]


@pytest.mark.parametrize("choices", [("approve", "reject"), ("reject", "approve")])
async def test_of_two_opposite_decisions_one_wins_and_the_other_is_told(till, choices):
    thread, ticket = await ask(till, order := choices[0])
    deciding = (decide(till, f"{choice}r", ticket, type=choice) for choice in choices)
    ended = await asyncio.gather(*deciding, return_exceptions=True)
    results = dict(zip(choices, ended, strict=True))
    [won] = [choice for choice, result in results.items() if not isinstance(result, Failure)]
    assert "no longer open" in str(results.values())
    assert ("Refunded" in await reply_in(till, thread)) == (won == "approve")
    assert till.paid(order) == (won == "approve")
    latest = (await review(till, "sue", history=True))["decided"][0]
    assert (latest["ticket"], latest["decision"], latest["by"]) == (ticket, won, f"{won}r")


async def test_a_refused_edit_leaves_the_request_open_and_a_repeat_is_warned_of(till):
    thread, ticket = await ask(till, "twice")
    edit = {"args": {"order": "twice", "amount": 12.5}}
    with pytest.raises(Failure, match="does not take amount"):
        await decide(till, "sue", ticket, type="edit", edited_action=edit)
    await decide(till, "sue", ticket, type="approve")
    await reply_in(till, thread)
    await ask(till, "twice")

    key, made = token("sue", "admin"), 'refund {"order": "twice", "amount": 40}'
    assert f"{made}, carried out" in " ".join(till.cli("review", "--token", key).stdout.split())
    past = " ".join(till.cli("review", "history", "--token", key).stdout.split())
    assert f"{made}, for bob approve by sue: carried out" in past
    assert till.cli("review", "history", "--json", "--token", token("bob")).stdout.strip() == "[]"


async def test_a_call_is_not_made_again_after_a_kill_just_behind_it(till):
    thread, ticket = await ask(till, "crash")
    with suppress(Failure):  # The kill may come before the answer.
        await decide(till, "sue", ticket, type="approve")
    await asyncio.to_thread(till.process.wait, 120)
    till.start()
    assert "already made once" in await reply_in(till, thread)
    latest = (await review(till, "sue", history=True))["decided"][0]
    assert (till.paid("crash"), latest["ticket"], latest["outcome"]) == (1, ticket, "unknown")
