"""Showing what waits for a person, and asking them about it."""

import json
from datetime import datetime

from rich.prompt import Prompt

from hafiz import pauses
from hafiz.cli.common import err, out, plain
from hafiz.client import Failure
from hafiz.decisions import ledger
from hafiz.pauses import Decision, Item

_SHORT_ID = 8
_ASKED_FOR = {"edit": "The arguments, as JSON", "respond": "Your response"}


def show(item: Item) -> None:
    id = item["id"][:_SHORT_ID]
    if item.get("scope") == "team":
        out.print(plain(f"{id}  Proposed lesson for the team: {item['text']}", "bold"))
        out.print(plain(f"When: {item['when']}"))
        for example in item.get("examples", []):
            out.print(plain(f"Example: {example}", "dim"))
    elif item["kind"] == "rule":
        out.print(plain(f"{id}  Proposed rule: {item['text']}", "bold"))
    elif item["kind"] == "answer":
        _show_draft(id, item)
    else:
        for action in item["actions"]:
            # A ticket's description repeats the lines below, escaped for Markdown.
            _show_action(id, action | {"description": ""} if "earlier" in item else action)
    if "earlier" in item:
        out.print(plain(f"Asked for by {item['user']}.", "dim"))
        for line in filter(None, [item["notice"], *map(ledger.warning, item["earlier"])]):
            out.print(plain(line, "yellow"))
    if "since" in item:
        since = datetime.fromisoformat(item["since"]).astimezone()
        out.print(plain(f"Waiting since {since:%Y-%m-%d %H:%M}", "dim"))
    out.print(
        "Another admin or member of staff must answer this one.\n" if item.get("locked") else ""
    )


def show_past(decided: list[Item]) -> None:
    if not decided:
        out.print("Nothing has been decided yet.")
    for each in decided:
        at, made = datetime.fromisoformat(each["at"]).astimezone(), each["decision"] != "reject"
        call = each["name"] and f"{each['name']} {json.dumps(each['args'], ensure_ascii=False)}"
        out.print(plain(f"{at:%Y-%m-%d %H:%M}  {call or 'An answer'}, for {each['user']}", "bold"))
        by = each["by"] and f" by {each['by']}"
        ending = ledger.ending(each) if call and made else each["reason"]
        out.print(plain(f"  {each['decision']}{by or ''}{ending and f': {ending}'}"))


def _show_draft(id: str, item: Item) -> None:
    asker = f" from {item['user']}" if "user" in item else ""
    out.print(plain(f"{id}  Question{asker}: {item['question']}", "bold"))
    if item["draft"]:
        score = "" if item.get("score") is None else f" (faithfulness {item['score']:.2f})"
        out.print(plain(f"Draft{score}: {item['draft']}"))
    for source in item.get("sources", []):
        passage = " ".join(source["text"].split())
        out.print(plain(f"  [{source['n']}] {source['source']}: {passage}", "dim"))
    if item.get("notice") and not item["locked"] and "user" not in item:
        out.print(plain(item["notice"], "yellow"))


def _show_action(id: str, action: Item) -> None:
    if action["name"]:
        arguments = json.dumps(action["args"], ensure_ascii=False)
        out.print(plain(f"{id}  Tool: {action['name']} {arguments}", "bold"))
        if description := action.get("description"):
            out.print(plain(description, "dim"))
    else:
        out.print(plain(f"{id}  The assistant asks: {action['description']}", "bold"))
    if "schema" in action:
        out.print(plain(f"Respond with JSON that fits {json.dumps(action['schema'])}", "dim"))


def ask(item: Item) -> list[Decision] | None:
    """A decision for each of the item's actions, or None to leave it waiting."""
    decisions: list[Decision] = []
    while len(decisions) < len(item["actions"]):
        action = item["actions"][len(decisions)]
        about = f" on {action['name']} (call {len(decisions) + 1})" * (len(item["actions"]) > 1)
        choices = [*action["allowed"], "skip"]
        try:
            question = plain(f"Your decision{about}")
            choice = Prompt.ask(
                question, console=out, choices=choices, default="skip", case_sensitive=False
            )
            if choice == "skip":
                return None
            wanted = "The answer" if choice == "edit" and "editable" in action else None
            wanted = wanted or _ASKED_FOR.get(choice)
            text = Prompt.ask(wanted, console=out) if wanted else ""
            if choice == "reject" and "ticket" in item:
                text = Prompt.ask("A reason for the asker, if you like", console=out)
            decisions.append(pauses.decision(action, choice, text))
        except Failure as failure:
            err.print(plain(failure, "red"))
        except EOFError:
            return None
    return decisions
