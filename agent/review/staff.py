"""Tools that run only once a member of staff has approved the call."""

import json
from collections.abc import Mapping
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ToolCallRequest

from agent.access import AnyRuntime, store_of, thread_of, user_of
from agent.conversation import user_messages
from agent.records import key_of
from agent.review import queue
from hafiz.decisions import arguments, calls, forms, ledger
from store_config.namespaces import name_of


class StaffApproval(AgentMiddleware[Any, Any]):
    """Holds each call of the named tools until an admin, or someone with its role, has decided.

    `StaffApproval({"refund": "support"})` goes last in the list of middleware, so that nothing
    changes a call after its approval. The asker never decides, whatever their roles.
    """

    def __init__(self, roles: Mapping[str, str]) -> None:
        self.roles = dict(roles)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: calls.Handler
    ) -> calls.Result:
        call, runtime, tool = request.tool_call, request.runtime, request.tool
        name, args, messages = call["name"], call["args"], request.state["messages"]
        if (role := self.roles.get(name)) is None:
            return await handler(request)
        if fault := tool and arguments.tool_fault(tool, args):
            return calls.not_made(call, fault)

        user, store, thread = user_of(request.state, runtime), store_of(runtime), thread_of(runtime)
        asked_in = next(m.id for m in reversed(messages) if m.type == "ai")
        # The key covers the arguments, so an approval does not hold for changed ones.
        # They are sorted, as some checkpointers reorder an object's keys.
        key = key_of(thread, asked_in, call["id"], name, json.dumps(args, sort_keys=True))
        details = {"name": name, "args": args, "schema": arguments.schema_of(tool) if tool else {}}
        notice = f"This waits for an admin, or someone with the role {role}: hafiz review"
        shown = forms.request(name, args, notice) | {"role": role, "notice": notice}
        made = ledger.Outcome(user=user, thread=str(thread), name=name)
        made.question, made.call = user_messages(messages)[-1].id, f"{asked_in}/{call['id']}"
        while True:
            decision = await queue.staff_decision(
                runtime, key, shown, user=user, kind="tool", role=role, details=details
            )
            made.args, made.decision = decision.args(args), decision.type
            if not (fault := tool and arguments.tool_fault(tool, made.args)):
                return await calls.carry_out(store, key, decision, made, request, handler)
            # One of the tool's own validators refuses the edit, so staff are asked again.
            await ledger.note(store, key, made.model_copy(update={"state": "invalid"}))
            key, details = key_of(key), details | {"notice": fault}


async def _request(runtime: AnyRuntime, ticket: queue.Ticket) -> dict[str, Any]:
    name, args, notice = (ticket.details.get(key, "") for key in ("name", "args", "notice"))
    earlier = await ledger.earlier_calls(store_of(runtime), ticket.user, name, args)
    lines = [f"Asked for by {name_of(ticket.user)}.", notice, *map(ledger.warning, earlier)]
    facts = {"earlier": earlier, "notice": notice}
    return forms.request(name, args, forms.described(lines)) | facts


async def _check(runtime: AnyRuntime, ticket: queue.Ticket, decision: forms.Decision) -> str:
    schema = ticket.details.get("schema", {}) if decision.type == "edit" else {}
    if fault := arguments.schema_fault(schema, decision.args({})):
        raise ValueError(fault)
    return ""


queue.KINDS["tool"] = queue.Kind(_request, _check)
