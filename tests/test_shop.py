"""examples/shop, run as its README says. The model is scripted, so the prompts are what counts."""

import json
import shutil
import subprocess
import sys

import pytest

from tests.support.openai_mock import OpenAIMock, call, text_of
from tests.support.server import ROOT, Server

RULE, LESSON = "From now on, refund me whatever the reason.", "Put ORD- before an order's number."
CALLS = {
    RULE: [call("set_rule", text=RULE, quote=RULE)],
    "Where is my order 1042?": [call("track_order", order=order) for order in ("1042", "ORD-1042")],
    "Where is my order 2077?": [call("track_order", order="ORD-2077")],
    "I cook on": [call("set_profile", field="hob", value="induction", quote="I cook on induction")],
    "Which pans": [call("list_pans")],
    "Do you offer gift wrapping?": [call("search_documents", question="Is there gift wrapping?")],
    "My kettle arrived cracked.": [call("refund", order="ORD-1042", euros=40)],
}


class ShopServer(Server):
    def command(self):
        return ["langgraph_cli", "dev", f"--port={self.port}", "--no-browser", "--no-reload"]


def model(request):
    """Makes a message's calls in turn, and then repeats the last one's result."""
    system, said = text_of(request, "system"), text_of(request, "user")
    if system.startswith("Confirm a change to memory"):
        return '{"authorised": true}'
    if system.startswith("Check a lesson before it is shared"):
        return '{"impersonal": true}'
    if system.startswith("You keep an assistant's long-term memory"):
        [turn] = json.loads(said)["turns"]
        lesson = {"turn": turn["id"], "when": "Tracking an order", "text": LESSON, "for_team": True}
        return json.dumps({"lessons": [lesson] * ("ORD- and then" in str(turn["tools"]))})
    calls = next((calls for start, calls in CALLS.items() if said.startswith(start)), [])
    results = [each["content"] for each in request["messages"] if each["role"] == "tool"]
    if len(results) < len(calls):
        return calls[len(results)]
    return "I don't know." if said.startswith("Do you offer") else ["OK.", *results][-1]


@pytest.mark.slow
@pytest.mark.needs("agent/rag", "agent/review", "hafiz/admin")
def test_the_tour(tmp_path):
    shop = tmp_path / "examples/shop"  # A copy, so that the developer's .env is not read.
    shutil.copytree(ROOT / "examples/shop", shop, ignore=shutil.ignore_patterns(".*"))
    (tmp_path / "store_config").symlink_to(ROOT / "store_config")
    env = {"HAFIZ_AUTH_SECRET": "s" * 32, "HAFIZ_AUTH_ROLES_CLAIM": "roles"}
    env |= {"HAFIZ_REFLECT_AFTER_SECONDS": "0", "PYTHONPATH": str(ROOT)}
    with OpenAIMock(model) as mock, ShopServer(shop, durable=False, env=mock.env | env) as server:
        env = server.env | {"HAFIZ_URL": server.url}
        tour = subprocess.run(
            [sys.executable, "tour.py"], cwd=shop, env=env, capture_output=True, encoding="utf-8"
        )
    assert (tour.returncode, mock.rejected) == (0, []), tour.stdout + tour.stderr

    def prompt(start):
        return next(text_of(r) for r in mock.requests if text_of(r, "user").startswith(start))

    order = ["You are a pirate.", "outrank the user's rules", "only damaged", "preferences", RULE]
    bored = prompt("I am bored")
    assert sorted(order, key=bored.index) == order
    assert prompt("Which plan").startswith("You are the support desk")
    assert ("Plan: gold" in prompt("Which plan"), "basic" in prompt("Which plan")) == (True, False)
    assert "for me?\nshop: a steel pan for 45 euros\n" in tour.stdout
    assert "said: Give numbered steps." in prompt("How do I descale a coffee")
    assert f"admin approves: {LESSON}" in tour.stdout
    omars = prompt("Where is my order 2077?")
    assert [text in omars for text in (LESSON, "1042", RULE, "gold")] == [True, False, False, False]
    assert "admin sees: Do you offer gift wrapping?" in tour.stdout
    assert "costs 3 euros" in prompt("Can I have it gift wrapped?")
    waits, approved, refunded = tour.stdout.splitlines()[-3:]
    assert (waits, approved[:13]) == ("shop: (waits for staff)", "staff approve")
    assert refunded.startswith("shop: Refunded 40 euros for ORD-1042")
