"""Memories, and what a forget does to them, as the terminal shows them."""

from collections.abc import Iterator
from typing import Any

from rich.table import Table

from hafiz.cli.common import out, plain

Json = dict[str, Any]

_KINDS = {"semantic": "fact", "procedural": "rule", "episodic": "turn"}
_DETAILS = {
    "project": "project: {}",
    "when": "when: {}",
    "always": "always matters",
    "valid_until": "last day: {}",
    "key": "key: {}",
    "replaces": "in place of {}",
    "duplicate_of": "says the same as {}",
    "rating": "rated {}",
}
_OUTCOMES = {
    "forgotten": "Forgotten",
    "shortened": "Cut from these, whose rest stays",
    "held_back": "Held back, as they may repeat it",
    "linked": "Kept, though they may say the same",
}
_DECIDING = (
    "What is held back is in no prompt or export. "
    "`hafiz memory approve ID` keeps it, and `hafiz memory reject ID` deletes it."
)
_REPLY_CHARS = 200


def print_memories(memories: list[Json], *, whole: bool = False) -> None:
    out.print(_table(memories, whole))
    if any(each.get("held_back") or each.get("status") == "held_back" for each in memories):
        out.print(_DECIDING, style="dim")


def print_plan(output: Json) -> None:
    """The preview of a forget."""
    losses = output["memories"]
    parts = {
        "These would go whole:": [each for each in losses if each["whole"]],
        "These would lose a piece, or have it held back:": [e for e in losses if not e["whole"]],
        "These may say the same, and would stay unless you name them:": output.get("linked"),
    }
    for heading, memories in parts.items():
        if memories:
            out.print(plain(heading, "bold"))
            out.print(_table(memories, whole=False))
            out.print()
    out.print("Nothing was forgotten yet. Run it again without --preview.")


def print_forgotten(result: Json) -> None:
    for name, label in _OUTCOMES.items():
        if result.get(name):
            out.print(plain(f"{label}: {', '.join(result[name])}"))
    if result.get("held_back"):
        out.print(_DECIDING, style="dim")


def _table(memories: list[Json], whole: bool) -> Table:
    table = Table(box=None, pad_edge=False)
    for heading in ("id", "kind", "date", "text"):
        table.add_column(heading, no_wrap=heading != "text", overflow="fold")
    for each in memories:
        status = "edited_away" if each.get("edited_away") else each.get("status", "active")
        kind = [status.replace("_", " "), each.get("scope"), _KINDS.get(each["kind"], each["kind"])]
        date, text = each["at"][:10], plain(each["text"])
        if "until" in each and status != "edited_away":
            date += f" to {(each['until'] or 'now')[:10]}"
        for detail in _details(each, whole):
            text.append(plain(f"\n{detail}", "dim"))
        for name, label in {"goes": "goes", "held_back": "held back"}.items():
            for piece in each.get(name, ()):
                text.append(plain(f"\n{label}: «{piece.strip()}»", "yellow"))
        table.add_row(
            plain(each.get("revision", each["id"])),
            plain("\n".join(word for word in kind if word not in (None, "active", "user"))),
            plain(date),
            text,
        )
    return table


def _details(memory: Json, whole: bool) -> Iterator[str]:
    for name, label in _DETAILS.items():
        if memory.get(name):
            yield label.format(memory[name])
    if now := memory.get("now"):
        yield f"changed since, to {now['revision']}: {now['text']}"
    yield from (f"example: {each}" for each in memory.get("examples", ()))
    if reply := memory.get("reply"):
        is_cut = not whole and len(reply) > _REPLY_CHARS
        yield f"reply: {reply[:_REPLY_CHARS]}…" if is_cut else f"reply: {reply}"
    if "until" in memory and (source := memory["source"]).get("thread"):
        quote = f"«{source['quote']}», " if source.get("quote") else ""
        yield f"{quote}in thread {source['thread']}"
