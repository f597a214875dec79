"""`hafiz review`: drafts that wait for a person, and rules that the assistant has proposed."""

import sys
from collections.abc import AsyncIterator
from itertools import count
from typing import Annotated, Any, Literal

import typer
from rich.prompt import Prompt

from hafiz.cli.common import AsJson, Token, Url, User, out, plain, print_json, synchronous
from hafiz.client import DEFAULT_URL, Connection, Failure, connect, run_failure
from store_config.identity import OWNER

app = typer.Typer()

Item = dict[str, Any]
_PAGE = 100
_SHORT_ID = 8
_DONE = {"approve": "Approved", "edit": "Edited", "reject": "Rejected"}


@app.command()
@synchronous
async def review(
    action: Annotated[Literal["list", "approve", "edit", "reject"] | None, typer.Argument()] = None,
    id: Annotated[str, typer.Argument(help="As listed. Not needed if only one thing waits.")] = "",
    text: Annotated[str, typer.Option(help="For edit: the answer, citing sources as [1].")] = "",
    url: Url = DEFAULT_URL,
    token: Token = None,
    user: User = None,
    as_json: AsJson = False,
) -> None:
    """List and answer what waits for a person. In a terminal, it asks about each in turn."""
    if bool(text) != (action == "edit"):
        raise Failure("edit and --text go together: hafiz review edit ID --text 'The answer [1]'")
    async with connect(url, token, user) as server:
        items = await _waiting(server)
        if action not in (None, "list"):
            result = await _answer(server, _find(items, id), action, text)
            print_json(result) if as_json else _show_result(result)
        elif as_json:
            print_json(items)
        elif not items:
            out.print("Nothing waits for a review.")
        else:
            for item in items:
                _show(item)
                if action is None and sys.stdin.isatty() and not item.get("locked"):
                    await _ask_about(server, item)


async def _waiting(server: Connection) -> list[Item]:
    own = [item async for item in _own_drafts(server)]
    required = (await server.run("review", {}))["reviews"]
    rules = (await server.run("memory", {"action": "list", "kind": "procedural"}))["memories"]
    return [
        *own,
        *({**draft, "kind": "answer", "id": draft["ticket"]} for draft in required),
        *({**rule, "kind": "rule"} for rule in rules if rule.get("status") == "proposed"),
    ]


async def _own_drafts(server: Connection) -> AsyncIterator[Item]:
    for offset in count(0, _PAGE):
        threads = await server.sdk.threads.search(status="interrupted", limit=_PAGE, offset=offset)
        for thread in threads:
            state: Any = await server.sdk.threads.get_state(thread["thread_id"])
            if state["values"].get(OWNER) != server.user:
                continue
            where = {"thread": thread["thread_id"], "graph": state["metadata"]["graph_id"]}
            for task in state["tasks"]:
                for pause in task["interrupts"] if task["result"] is None else []:
                    if isinstance(draft := pause["value"], dict) and "draft" in draft:
                        names = {"kind": "answer", "id": draft.get("ticket", pause["id"])}
                        yield draft | where | names | {"locked": "ticket" in draft}
        if len(threads) < _PAGE:
            return


def _find(items: list[Item], id: str) -> Item:
    matches = [item for item in items if item["id"].startswith(id)]
    if len(matches) > 1:
        raise Failure(f"{len(matches)} reviews match. Give an id from: hafiz review list")
    if not matches:
        raise Failure(f"No such review waits{id and f' ({id})'}. See: hafiz review list")
    return matches[0]


async def _answer(server: Connection, item: Item, action: str, text: str) -> Item:
    """Send one decision. The result has the answer, if it is this user's to see."""
    done = {"id": item["id"], "decision": action}
    edit = {"edited_action": {"name": "answer", "args": {"draft": text}}} if text else {}
    response = {"decisions": [{"type": action, **edit}]}
    if item["kind"] == "rule":
        if action == "edit":
            raise Failure("A proposed rule can be approved or rejected, not edited.")
        await server.run("memory", {"action": action, "id": item["id"]})
        return done
    if item.get("locked"):
        raise Failure("This review is required, so another admin must answer it.")
    if "ticket" in item:
        await server.run("review", {"ticket": item["ticket"], "response": response})
        return done
    output: Any = await server.sdk.runs.wait(
        item["thread"],
        item["graph"],
        command={"resume": {item["id"]: response}},
        context=server.context(**item["context"]),
        raise_error=False,
    )
    if error := output.get("__error__"):
        raise run_failure(error)
    pauses = [pause["value"] for pause in output.get("__interrupt__", [])]
    for pause in pauses:
        if pause.get("notice") and pause.get("question") == item["question"]:
            raise Failure(f"{pause['notice']} The review is still open.")
    if pauses:
        return done
    if "messages" in output:
        from langchain_core.messages import convert_to_messages

        return done | {"answer": convert_to_messages(output["messages"][-1:])[0].text}
    return done | {field: output[field] for field in ("status", "answer", "citations")}


async def _ask_about(server: Connection, item: Item) -> None:
    choices = [action for action in _DONE if action != "edit" or item["kind"] == "answer"]
    action = Prompt.ask("Your decision", console=out, choices=[*choices, "skip"], default="skip")
    if action != "skip":
        text = typer.prompt("The answer") if action == "edit" else ""
        _show_result(await _answer(server, item, action, text))


def _show(item: Item) -> None:
    id = item["id"][:_SHORT_ID]
    if item["kind"] == "rule":
        out.print(plain(f"{id}  Proposed rule: {item['text']}\n", "bold"))
        return
    asker = f" from {item['user']}" if "user" in item else ""
    out.print(plain(f"{id}  Question{asker}: {item['question']}", "bold"))
    out.print(plain(f"Draft (faithfulness {item['score']:.2f}): {item['draft']}"))
    for source in item["sources"]:
        passage = " ".join(source["text"].split())
        out.print(plain(f"  [{source['n']}] {source['source']}: {passage}", "dim"))
    out.print("Another admin must answer this one.\n" if item.get("locked") else "")


def _show_result(result: Item) -> None:
    out.print(plain(f"{_DONE[result['decision']]}. {result.get('answer', '')}".strip()))
    for citation in result.get("citations", []):
        out.print(plain(f"  [{citation['n']}] {citation['source']}", "dim"))
