"""Procedural memory: standing instructions, which the model is given in every turn."""

from typing import Literal

from agent.access import refuse
from agent.memory import revisions
from agent.memory.storage import Source, UserMemory
from agent.records import Record, now

MAX_RULES = 40  # every active rule is in every prompt


async def rules(memory: UserMemory, status: str = "active") -> list[Record]:
    lineages = await revisions.load(memory, "procedural")
    return [rule.current for rule in lineages if rule.current["status"] == status]


async def set_rule(
    memory: UserMemory, text: str, source: Source, at: str, replaces: str | None = None
) -> Record:
    """Save a rule that the user stated. It applies at once."""
    if not replaces:
        await _check_room(memory)
    return await revisions.save(memory, "procedural", text, source, at, replaces, status="active")


async def propose(memory: UserMemory, text: str, source: Source, at: str) -> Record | None:
    """Save an inferred rule, to wait for approval. One that was seen before is not asked again."""
    seen = (await memory.read("procedural")).records.values()
    if revisions.fingerprint(text) in {revisions.fingerprint(rule["text"]) for rule in seen}:
        return None
    return await revisions.save(memory, "procedural", text, source, at, status="proposed")


async def decide(memory: UserMemory, rule_id: str, status: Literal["active", "rejected"]) -> Record:
    rule = revisions.find(await revisions.load(memory, "procedural"), rule_id)
    if not rule or rule.current["status"] != "proposed":
        refuse("unknown_id", f"No rule with the id {rule_id!r} is waiting for approval.")
    if status == "active":
        await _check_room(memory)
    return await revisions.revise(memory, [rule], rule.current | {"status": status, "at": now()})


async def _check_room(memory: UserMemory) -> None:
    if len(await rules(memory)) >= MAX_RULES:
        refuse("too_many_rules", f"There are {MAX_RULES} rules already. Replace or forget one.")
