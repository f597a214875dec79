"""A tool call that waits for staff, as the recipe in docs/extending.md sets it up."""

import asyncio
import json
import re
import shutil
from typing import Annotated

import pytest
from langchain.tools import ToolRuntime, tool
from langgraph.types import Command
from pydantic import AfterValidator

from hafiz.client import Failure, connect
from hafiz.decisions import arguments, ledger
from hafiz_memory import Scope
from store_config.namespaces import REVIEWS
from tests.support.docs import assistant_with, blocks, recipe
from tests.support.graphs import on
from tests.support.openai_mock import OpenAIMock, call, text_of
from tests.support.server import ROOT, Server

RECIPE = "A tool that staff approve"
APPROVE = {"decisions": [{"type": "approve"}]}
BOB = on("t", token_of="bob")


def under_the_ceiling(amount):
    if amount > 5000:
        raise ValueError("over the ceiling")
    return amount


Amount = Annotated[int, AfterValidator(under_the_ceiling)]


class Shop:
    def __init__(self, store):
        self.store, self.paid = store, []

        @tool
        async def refund(order: str, amount: Amount, runtime: ToolRuntime) -> str:
            """Pay an order back."""
            self.paid.append(amount)
            return "Refunded."

        self.refund = refund
        staff = recipe("extending.md", RECIPE)["staff"]
        self.graph = assistant_with(store, tools=[refund], middleware=[staff])

    async def decide(self, decision):
        """What the `review` graph does, which needs a server."""
        [ticket] = await self.store.asearch(REVIEWS)
        about = {"user": "bob", "role": "support", **ticket.value["details"]}
        entry = ledger.Entry(**about, by="sue", decision=decision)
        await ledger.decide(self.store, ticket.key, entry)
        await self.store.adelete(REVIEWS, ticket.key)

    async def outcomes(self):
        return [
            (e["by"], e["outcome"])
            for e in await ledger.past(self.store, Scope(), lambda role: True)
        ]


@pytest.fixture
async def shop(store, openai):
    """Bob has asked for a refund, and has tried to approve it himself."""
    shop = Shop(store)
    openai.script(call("refund", order="A1", amount=40))
    await shop.graph.ainvoke({"messages": ["Refund A1"]}, BOB)
    [pause] = (await shop.graph.ainvoke(Command(resume=APPROVE), BOB))["__interrupt__"]
    assert (pause.value["role"], shop.paid) == ("support", [])
    return shop


@pytest.mark.parametrize(
    ("decision", "paid", "told"),
    [
        ({"type": "approve"}, [40], "Refunded."),
        ({"type": "edit", "edited_action": {"args": {"order": "A1", "amount": 5}}}, [5], ": 5}"),
        ({"type": "reject", "message": "No receipt."}, [], "No receipt."),
    ],
)
async def test_the_decision_of_staff_is_carried_out(shop, openai, decision, paid, told):
    await shop.decide(decision)
    await shop.graph.ainvoke(Command(resume=APPROVE), BOB)
    assert (shop.paid, told in text_of(openai.requests[-1], "tool")) == (paid, True)


async def test_a_call_runs_once_even_if_the_thread_is_replayed(shop, openai):
    paused = await shop.graph.aget_state(BOB)
    await shop.decide({"type": "approve"})
    await shop.graph.ainvoke(Command(resume=APPROVE), BOB)
    await shop.graph.ainvoke(
        None, {"configurable": paused.config["configurable"] | BOB["configurable"]}
    )
    assert (shop.paid, "already made" in text_of(openai.requests[-1], "tool")) == ([40], True)


async def test_a_call_that_release_0_2_0_had_decided_and_begun_is_not_made_again(shop, openai):
    [ticket] = await shop.store.asearch(REVIEWS)
    await shop.store.aput(REVIEWS, ticket.key, ticket.value | {"response": APPROVE}, index=False)
    await shop.store.aput(("private", "bob", "approvals"), ticket.key, {"version": 1})
    await shop.graph.ainvoke(Command(resume=APPROVE), BOB)
    assert (shop.paid, "not known" in text_of(openai.requests[-1], "tool")) == ([], True)


@pytest.mark.parametrize(
    ("args", "named"),
    [
        ({"order": "A1", "amount": 12}, None),
        ({"order": "A1", "amount": 12.5}, "amount"),
        ({"order": "A1"}, "amount"),
        ({"order": "A1", "amount": 1, "amuont": 2}, "amuont"),
    ],
)
def test_an_edit_is_checked_against_the_tools_schema(store, args, named):
    fault = arguments.schema_fault(arguments.schema_of(Shop(store).refund), args)
    assert named in fault if named else fault == ""


async def test_an_edit_that_the_tool_itself_refuses_waits_again(shop):
    await shop.decide({"type": "edit", "edited_action": {"args": {"order": "A1", "amount": 9000}}})
    assert (await shop.graph.ainvoke(Command(resume=APPROVE), BOB))["__interrupt__"]
    [ticket] = await shop.store.asearch(REVIEWS)
    assert "over the ceiling" in ticket.value["details"]["notice"]
    await shop.decide({"type": "approve"})
    await shop.graph.ainvoke(Command(resume=APPROVE), BOB)
    assert (shop.paid, await shop.outcomes()) == ([40], [("sue", "done"), ("sue", "invalid")])


async def test_staff_are_not_asked_about_a_call_that_the_tool_would_refuse(store, openai):
    openai.script(call("refund", order="A1", amount=12.5))
    await Shop(store).graph.ainvoke({"messages": ["Refund A1"]}, BOB)
    assert "does not take amount" in text_of(openai.requests[-1], "tool")
    assert await store.asearch(REVIEWS) == []


async def test_erasing_staff_takes_their_name_and_erasing_the_asker_takes_the_rest(shop, hafiz):
    await shop.decide({"type": "approve"})
    await shop.graph.ainvoke(Command(resume=APPROVE), BOB)
    await hafiz.memory("erase", "sue")
    assert await shop.outcomes() == [(None, "done")]
    await hafiz.memory("erase", "bob")
    assert "A1" not in await hafiz.everything_stored()


async def test_an_approval_does_not_cover_other_arguments(shop):
    await shop.decide({"type": "approve"})
    asked = (await shop.graph.aget_state(BOB)).values["messages"][-1]
    asked.tool_calls[0]["args"]["amount"] = 4000
    await shop.graph.aupdate_state(BOB, {"messages": [asked]}, as_node="model")
    [pause] = (await shop.graph.ainvoke(None, BOB))["__interrupt__"]
    assert (pause.value["action_requests"][0]["args"]["amount"], shop.paid) == (4000, [])


def two_refunds(request):
    if request["messages"][-1]["role"] == "tool":
        return "Done."
    return [call("refund", order=order, amount=40) for order in ("A1", "B2")]


@pytest.mark.slow
async def test_who_decides_on_a_server_without_documents_and_after_a_crash(tmp_path):
    shutil.copytree(ROOT / "agent", tmp_path / "agent", ignore=shutil.ignore_patterns("rag"))
    for name in ("hafiz", "store_config"):
        shutil.copytree(ROOT / name, tmp_path / name)
    config = json.loads((ROOT / "langgraph.json").read_bytes())
    config["graphs"] = {k: v for k, v in config["graphs"].items() if "/rag/" not in v["path"]}
    (tmp_path / "langgraph.json").write_text(json.dumps(config))
    (tmp_path / "agent/mine.py").write_text("".join(blocks("extending.md", "python", RECIPE)))
    lines = (file := tmp_path / "agent/graph.py").read_text("utf-8").splitlines(keepends=True)
    text = "".join(line for line in lines if not re.search(r"(?i)documents|agent\.rag", line))
    text = text.replace("\n]\n", "\n    mine.staff,\n]\n").replace(
        " tools=[", " tools=[mine.refund, "
    )
    file.write_text(text.replace("from agent.state", "from agent import mine\nfrom agent.state"))

    env = {"HAFIZ_AUTH_SECRET": "s" * 32, "PYTHONPATH": str(tmp_path)}
    env["HAFIZ_AUTH_ROLES_CLAIM"] = "roles"
    with OpenAIMock(two_refunds) as mock, Server(tmp_path, env=mock.env | env) as server:
        bob, sue, ivy = (
            server.cli("token", user, "--role", role).stdout.strip()
            for user, role in (("bob", "support"), ("sue", "support"), ("ivy", "it"))
        )
        async with connect(server.url, bob) as asker:
            thread = await asker.thread()
            await asker.run("assistant", {"messages": [["user", "Refunds"]]}, thread=thread)
        server.kill()
        server.start()

        waiting = json.loads(server.cli("review", "--json", "--token", sue).stdout)
        first, second = sorted(waiting, key=lambda item: item["actions"][0]["args"]["order"])
        assert (first["user"], first["kind"], first["role"]) == ("bob", "tool", "support")
        for token, why in ((bob, "yourself"), (ivy, "role support")):
            async with connect(server.url, token) as other:
                assert (await other.run("review", {}))["reviews"] == []
                with pytest.raises(Failure, match=why):
                    await other.run("review", {"ticket": first["id"], "response": APPROVE})

        async with connect(server.url, sue) as staff, connect(server.url, bob) as asker:
            rejection = {"decisions": [{"type": "reject", "message": "Too late."}]}
            for item, response in ((first, APPROVE), (second, rejection)):
                await staff.run("review", {"ticket": item["id"], "response": response})
            for run in await asker.sdk.runs.list(thread):
                await asyncio.wait_for(asker.sdk.runs.join(thread, run["run_id"]), 120)
            messages = (await asker.sdk.threads.get_state(thread))["values"]["messages"]
            made, refused, reply = (message["content"] for message in messages[2:])
            assert ("A1" in made, refused[-9:], reply) == (True, "Too late.", "Done.")
            assert (await staff.run("review", {}))["reviews"] == []
