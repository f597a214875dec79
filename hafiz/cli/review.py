"""`hafiz review`: drafts, tool calls and questions that wait for a person, and proposals."""

import sys
from typing import Annotated, Any, Literal

import typer

from hafiz import pauses
from hafiz.cli import decisions
from hafiz.cli.common import AsJson, Token, Url, User, out, plain, print_json, synchronous
from hafiz.client import DEFAULT_URL, Connection, Failure, connect, run_failure
from hafiz.pauses import Decision, Item
from hafiz.turns import text_of

app = typer.Typer()

_DONE = {"approve": "Approved", "edit": "Edited", "reject": "Rejected", "respond": "Responded"}
_RULE = {"kind": "rule", "actions": [{"name": "rule", "allowed": ["approve", "reject"]}]}


@app.command()
@synchronous
async def review(
    action: Annotated[
        Literal["list", "history", "approve", "edit", "reject", "respond"] | None,
        typer.Argument(help="history lists what staff have decided, and what came of it."),
    ] = None,
    id: Annotated[str, typer.Argument(help="As listed. Not needed if only one thing waits.")] = "",
    text: Annotated[
        str,
        typer.Option(
            help="For edit: the answer, citing sources as [1], or a tool's arguments as JSON. "
            "For respond: the response. For reject: a reason, if you like."
        ),
    ] = "",
    url: Url = DEFAULT_URL,
    token: Token = None,
    user: User = None,
    as_json: AsJson = False,
) -> None:
    """List and answer what waits for a person. In a terminal, it asks about each in turn."""
    if action != "reject" and bool(text) != (action in ("edit", "respond")):
        verb = "respond" if action == "respond" else "edit"
        raise Failure(f"{verb} and --text go together: hafiz review {verb} ID --text 'The answer'")
    async with connect(url, token, user) as server:
        if action == "history":
            past = await pauses.decided(server)
            print_json(past) if as_json else decisions.show_past(past)
            return
        items = await _waiting(server)
        if action not in (None, "list"):
            item = _find(items, id)
            if action == "edit" and len(item["actions"]) > 1:
                raise Failure("Several calls wait together. To edit one, run hafiz review alone.")
            chosen = [pauses.decision(each, action, text) for each in item["actions"]]
            result = await _answer(server, item, chosen)
            print_json(result) if as_json else _show_result(result)
        elif as_json:
            print_json(items)
        elif not items:
            out.print("Nothing waits for a review.")
        else:
            for item in items:
                decisions.show(item)
                asking = action is None and sys.stdin.isatty() and not item.get("locked")
                if asking and (made := decisions.ask(item)):
                    _show_result(await _answer(server, item, made))


async def _waiting(server: Connection) -> list[Item]:
    # Without authentication one user is both asker and staff, and would see an item twice.
    found = [*await pauses.own(server), *await pauses.required(server)]
    items = list({item["id"]: item for item in found}.values())
    if "memory" in await server.graphs():
        for whose in ({"kind": "procedural"}, {"for_team": True}):  # Admins alone get the team's.
            held = (await server.run("memory", {"action": "list", **whose}))["memories"]
            items += [each | _RULE for each in held if each.get("status") == "proposed"]
    return items


def _find(items: list[Item], id: str) -> Item:
    matches = [item for item in items if item["id"].startswith(id)]
    if len(matches) > 1:
        raise Failure(f"{len(matches)} reviews match. Give an id from: hafiz review list")
    if not matches:
        raise Failure(f"No such review waits{id and f' ({id})'}. See: hafiz review list")
    return matches[0]


async def _answer(server: Connection, item: Item, chosen: list[Decision]) -> Item:
    """Send the decisions. The result has the answer, if it is this user's to see."""
    done: Item = {"id": item["id"], "decision": chosen[0]["type"]}
    if item["kind"] == "rule":
        request = {"action": done["decision"], "id": item["id"]}
        await server.run("memory", request | {"for_team": item["scope"] == "team"})
        return done
    if "ticket" in item:
        response = pauses.response(item, chosen)
        decided = await server.run("review", {"ticket": item["ticket"], "response": response})
        return done | {key: decided[key] for key in ("discarded", "notice") if key in decided}
    resume = pauses.resume(server, item, chosen)
    output: Any = await server.sdk.runs.wait(
        item["thread"], item["graph"], raise_error=False, **resume
    )
    if error := output.get("__error__"):
        raise run_failure(error)
    again = [pause["value"] for pause in output.get("__interrupt__", [])]
    for pause in again if item["kind"] == "answer" else []:
        if (
            isinstance(pause, dict)
            and pause.get("notice")
            and pause["question"] == item["question"]
        ):
            raise Failure(f"{pause['notice']} The review is still open.")
    if again:
        return done | {"paused": True}
    if output.get("messages"):
        return done | {"answer": text_of(output["messages"][-1])}
    return done | {key: output[key] for key in ("status", "answer", "citations") if key in output}


def _show_result(result: Item) -> None:
    more = "More waits. Run: hafiz review" if result.get("paused") else result.get("answer", "")
    out.print(plain(result.get("notice") or f"{_DONE[result['decision']]}. {more}".strip()))
    for citation in result.get("citations", []):
        out.print(plain(f"  [{citation['n']}] {citation['source']}", "dim"))
