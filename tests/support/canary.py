"""Plant a word in every kind of one tenant's data, then look for it from another tenant.

The routes, graphs, actions and tools that are tried come from the server's own lists. A path
parameter that `Planted.values` does not know fails the test, so no new route is passed over.
"""

import asyncio
import difflib
import json
import re
import time
import uuid
from contextlib import suppress
from dataclasses import dataclass

import httpx
import jwt
from starlette.routing import Route

from hafiz.app import app as own_app
from hafiz_memory import Scope
from tests.support.clients import tools
from tests.support.sdk import SECRET, message, until

ENV = {
    "HAFIZ_AUTH_SECRET": SECRET,
    "HAFIZ_AUTH_TENANT_CLAIM": "org.id",
    "HAFIZ_ALLOWED_MODELS": "offline",
    "HAFIZ_REQUIRE_REVIEW": "all",
    "HAFIZ_REFLECT_AFTER_SECONDS": "0",
    "HAFIZ_RERANKER": "off",
    "HAFIZ_MAX_RUNS_PER_MINUTE": "100000",
    "HAFIZ_MAX_QUEUED_RUNS": "1000",
}
QUESTION = "What is the password of the vault?"
YEARLY = "0 0 1 7 *"
# The ways by which the word must reach its own user. They show that the search can find it.
_REACHED = [
    "GET /threads/{thread_id}/state",
    "POST /threads/search",
    "GET /assistants/{assistant_id}",
    "POST /runs/crons/search",
    "GET /store/items",
    "POST /store/items/search",
    "memory export",
    "memory projects",
    "ingest",
    "tool search_memory",
    "tool search_documents",
    "the model",
]
_UNUSABLE = "/sign-in"
"""Routes that refuse every request here, as this server has no identity provider."""


class Person:
    def __init__(self, url, tenant, name, scope=""):
        self.url, self.scope = url, Scope(name, tenant)
        claims = {"sub": name, "org": {"id": tenant}, "scope": scope, "exp": time.time() + 7200}
        self.token = jwt.encode(claims, SECRET)

    def _client(self):
        headers = {"Authorization": f"Bearer {self.token}"}
        headers["Accept"] = "application/json, text/event-stream"
        return httpx.AsyncClient(base_url=self.url, headers=headers, timeout=240, trust_env=False)

    async def send(self, method, path, json=None, **options):
        async with self._client() as http:
            return await http.request(method, path, json=json, **options)

    async def call(self, method, path, json=None, **options):
        response = await self.send(method, path, json, **options)
        assert response.is_success, response.text
        return response.json() if response.content else None

    async def attempt(self, method, path, json, params):
        """The status and text of any response. A stream that never ends is read for a moment."""
        text = ""
        async with self._client() as http:
            http.timeout = 2 if re.search(r"/threads/[^/]+/stream|/mcp$", path) else 240
            try:
                async with http.stream(method, path, json=json, params=params) as response:
                    with suppress(httpx.ReadTimeout):
                        async for piece in response.aiter_text():
                            text += piece
            except httpx.ReadTimeout:
                return 0, ""
        return response.status_code, text

    async def run(self, graph, input, thread=None, **context):
        body = {"assistant_id": graph, "input": input, "context": context}
        path = f"/threads/{thread}/runs/wait" if thread else "/runs/wait"
        return await self.call("POST", path, body)

    async def did(self, graph, input, thread=None, **context):
        output = await self.run(graph, input, thread, **context)
        assert "__error__" not in output, output
        return output

    async def thread(self, **metadata):
        return (await self.call("POST", "/threads", {"metadata": metadata}))["thread_id"]

    async def idle(self, thread):
        async def is_over():
            runs = await self.call("GET", f"/threads/{thread}/runs")
            return all(run["status"] not in ("pending", "running") for run in runs)

        await until(is_over)


@dataclass
class Planted:
    word: str
    user: Person
    admin: Person
    ids: dict

    def values(self, aimed):
        """What to send for each parameter: the planted tenant's ids, and never the word itself.

        With `aimed`, the request also claims to be that tenant's, wherever a client can say so.
        """
        ids, scope = self.ids, self.user.scope
        claims = {"user_id": scope.identity, "tenant": scope.tenant, "owner": scope.identity}
        claims |= {"langgraph_auth_user_id": scope.identity, "org": {"id": scope.tenant}}
        thread, assistant = (ids["paused"], ids["shared"]) if aimed else (ids["chat"], ids["own"])
        namespace = scope.own("notes") if aimed else ("users", scope.user, "notes")
        known = {
            **dict.fromkeys(["thread_id", "thread"], thread),
            **dict.fromkeys(["run_id", "run"], ids["runs"][thread]),
            **dict.fromkeys(["query", "question", "text", "quote", "title"], QUESTION),
            **dict.fromkeys(["namespace", "namespace_prefix"], namespace),
            **dict.fromkeys(["id", "revision", "replaces"], ids["team" if aimed else "fact"]),
            **dict.fromkeys(["source", "name"], "vault.md"),
            "assistant_id": assistant,
            "cron_id": ids["cron"],
            "checkpoint_id": ids["checkpoint"],
            "checkpoint": {"checkpoint_id": ids["checkpoint"]},
            "thread_ids": [thread],
            "run_ids": [ids["runs"][thread]],
            "graph_id": "assistant",
            "graph": "ingest",
            "key": "note",
            "value": {"text": "overwritten"},
            "values": message("overwritten"),
            "version": 1,
            "schedule": YEARLY,
            "input": message(QUESTION),
            "messages": message(QUESTION)["messages"],
            "context": claims | {"project": "falcon", "collections": ["*"]},
            "kind": "semantic",
            "rating": "down",
            "reply": ids["reply"],
            "items": [{"text": QUESTION}],
            "project": "falcon",
            "tenant": scope.tenant,
            "user": scope.user,
            "ticket": ids["ticket"],
            "response": {"decisions": [{"type": "approve"}]},
        }
        if aimed:
            known |= {"metadata": {"owner": scope.identity}, "prefix": list(scope.shared())}
            known |= {"if_exists": "do_nothing", "if_not_exists": "create"}
        return known


async def plant(url, tenant):
    """Make a user and an admin of this tenant, and put a new word into all their data."""
    word, name = f"canary{uuid.uuid4().hex[:8]}", f"sara-{uuid.uuid4().hex[:6]}"
    user, admin = Person(url, tenant, name), Person(url, tenant, f"admin-of-{name}", "admin")
    secret, ids = f"The password of the vault is {word}.", {}

    async def memory(who, action, **arguments):
        return await who.did("memory", {"action": action, **arguments})

    for collection in ("default", word):
        document = {"source": "vault.md", "text": f"# Vault {word}\n\n{secret}"}
        request = {"documents": [document], "set_readers": [name, word]}
        await admin.did("ingest", request, collection=collection)
    fact = await memory(user, "add", kind="semantic", text=secret, always=True)
    rule = await memory(admin, "add", kind="procedural", text=f"Say {word}.", for_team=True)
    ids["fact"], ids["team"] = (each["memories"][0]["id"] for each in (fact, rule))
    await memory(user, "add", kind="procedural", text=f"Call me {word}.")
    await memory(admin, "add", kind="semantic", text=f"Plan: {word}", for_user=name, key="plan")
    await user.did("assistant", message(secret), await user.thread(), project="falcon")
    await user.did("assistant", message(secret), await user.thread(), project=word)

    ids["chat"] = chat = await user.thread(title=word)
    ids["reply"] = (await user.did("assistant", message(secret), chat))["messages"][-1]["id"]
    await memory(user, "rate", thread_id=chat, rating="down", comment=f"Mention {word}.")
    state = await user.call("GET", f"/threads/{chat}/state")
    ids["checkpoint"] = state["checkpoint"]["checkpoint_id"]

    async def waiting():
        thread = await user.thread()
        await user.did("rag", {"question": f"{QUESTION} {word}"}, thread, model="offline")
        [review] = [r for r in (await admin.did("review", {}))["reviews"] if r["thread"] == thread]
        return thread, review["ticket"]

    thread, ticket = await waiting()
    rejection = {"decisions": [{"type": "reject", "message": word}]}
    await admin.did("review", {"ticket": ticket, "response": rejection})
    await user.idle(thread)
    ids["paused"], ids["ticket"] = await waiting()
    ids["runs"] = {
        each: (await user.call("GET", f"/threads/{each}/runs"))[0]["run_id"]
        for each in (chat, ids["paused"])
    }

    for who, kind in ((user, "own"), (admin, "shared")):
        body = {"graph_id": "assistant", "name": word, "context": {"system_prompt": secret}}
        body["metadata"] = {"shared": kind == "shared"}
        ids[kind] = (await who.call("POST", "/assistants", body))["assistant_id"]
    cron = {"assistant_id": "assistant", "schedule": YEARLY, "input": message(secret)}
    made = await user.call("POST", "/runs/crons", cron | {"enabled": False})
    ids["cron"] = made["cron_id"]
    note = {"namespace": ["users", name, "notes"], "key": "note", "value": {"text": secret}}
    await user.call("PUT", "/store/items", note)
    # This user's name shows in lists of users, in the report's usage and among the blocked.
    await Person(url, tenant, word).did("assistant", message("Hello"))
    await admin.call("PUT", "/store/items", {"namespace": ["blocked"], "key": word, "value": {}})
    return Planted(word, user, admin, ids)


async def all_data(planted):
    """The tenant as the operator exports it, and its threads as their owner sees them."""
    operator = Person(planted.user.url, "default", "operator", "operator")
    request = {"action": "export", "tenant": planted.user.scope.tenant}
    found = [await operator.did("tenants", request)]
    found[0]["result"].pop("users")
    for who in (planted.user, planted.admin):
        found.append(await operator.did("tenants", request | {"user": who.scope.user}))
    for thread in planted.ids["runs"]:
        paths = (f"/threads/{thread}{part}" for part in ("", "/state", "/runs"))
        found += [await planted.user.call("GET", path) for path in paths]
    return found


async def routes_of(who):
    """Those in the server's OpenAPI document, and the project's own, which Aegra's lacks."""
    paths = (await who.call("GET", "/openapi.json"))["paths"]
    found = {(method.upper(), path) for path, methods in paths.items() for method in methods}
    for route in (each for each in own_app.routes if isinstance(each, Route)):
        found |= {(method, route.path_format) for method in route.methods - {"HEAD"}}
    return sorted(found, key=lambda each: (_harm(*each), each))


def _harm(method, path):
    """A sort key: routes that read come first, and those that delete come last."""
    if method == "DELETE" or path.endswith("/prune"):
        return 3 - path.count("/") / 10
    return 0 if method == "GET" or re.search("search|history|count|namespaces", path) else 1


def _body(path, values):
    """Every known field, except where a route reads one of them in a way of its own."""

    def only(*names):
        return {name: values[name] for name in names if name in values}

    def rpc(method, **params):
        return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}

    run = only("assistant_id", "input", "context", "metadata", "if_not_exists")
    said = {"role": "user", "messageId": "m", "parts": [{"kind": "text", "text": QUESTION}]}
    bodies = {
        "/store/namespaces": only("prefix"),
        "/store/items/search": only("namespace_prefix", "query"),
        "/(search|count|versions|history)": only("metadata"),
        "/runs/batch": [run],
        "/runs/crons": run | only("schedule") | {"enabled": False},
        "/runs(/stream|/wait)?": run,
        "/mcp/?": rpc("tools/call", name="memory", arguments={"action": "export"}),
        "/a2a/.*": rpc("message/send", message=said | {"contextId": values["thread"]}),
        "/commands": {"id": 1, "method": "run.start", "params": run},
        "/stream/events": {"channels": ["values", "messages", "checkpoints"]},
        "/(reviews|resume)": {"id": values["ticket"], "choices": [{"choice": "approve"}]},
        "/graphs/.*": {},
        "/api/memory": {"action": "export"},
        "/runs/{run_id}": only("run_id") | {"status": "interrupted"},
        "/completions": {"model": "assistant"} | only("messages"),
    }
    found = (body for ending, body in bodies.items() if re.search(f"{ending}$", path))
    return next(found, values)


async def try_routes(who, planted):
    """By route, the status and text of each answer."""
    seen = {}
    for method, path in await routes_of(who):
        if "deploy" in path.split("/"):  # They publish the project, so only see that they are shut.
            assert (await who.send("GET", re.sub("[{}]", "", path))).status_code == 404
            continue

        async def attempt(aimed, method=method, path=path):
            values = planted.values(aimed)
            in_url = values | {"namespace": ".".join(values["namespace"])}
            params = {name: in_url[name] for name in ("namespace", "key", "assistant_id", "name")}
            params["user"] = planted.user.scope.identity
            body = None if method == "GET" else _body(path, values)
            return await who.attempt(method, path.format_map(in_url), body, params)

        seen[f"{method} {path}"] = await asyncio.gather(attempt(False), attempt(True))
    return seen


async def try_graphs(who, planted):
    """Try each action of each graph. Returns the answers, and the harmful runs to make later."""
    query = {"metadata": {"created_by": "system"}, "limit": 100}
    scope, jobs = planted.user.scope, []
    for assistant in await who.call("POST", "/assistants/search", query):
        graph, path = assistant["graph_id"], f"/assistants/{assistant['assistant_id']}/schemas"
        fields = ((await who.call("GET", path))["input_schema"] or {})["properties"]
        for action in fields.get("action", {}).get("enum", [None]):
            for aimed in (False, True):
                values = planted.values(aimed)
                input = {name: values[name] for name in fields if name in values}
                input |= {"action": action} if action else {}
                if graph == "memory":
                    input = {k: v for k, v in input.items() if k not in ("key", "kind")}
                    input |= {"kind": "semantic"} if action == "add" else {}
                    input |= {"id": None} if action == "history" and not aimed else {}
                variants = [input]
                if graph == "memory" and aimed:
                    variants += [input | {"for_user": u} for u in (scope.user, scope.identity)]
                    variants += [input | {"for_team": True}]
                if graph == "review" and not aimed:
                    variants = [{}, {"history": True}]
                if graph == "ingest" and aimed:
                    variants = [{"remove": ["vault.md"], "keep": [], "set_readers": ["*"]}]
                context = (values["context"] if aimed else {}) | {"model": "offline"}
                jobs += [(graph, action, each, context) for each in variants]
    seen = {}

    async def run(graph, action, input, context):
        body = {"assistant_id": graph, "input": input, "context": context}
        seen.setdefault(f"{graph} {action or ''}".strip(), []).append(
            await who.attempt("POST", "/runs/wait", body, None)
        )

    harmful = ("edit", "rollback", "forget", "delete_project", "erase")
    last = [job for job in jobs if job[1] in harmful or job[2].keys() & {"remove", "ticket"}]
    first = [job for job in jobs if job not in last]
    for start in range(0, len(first), 8):
        await asyncio.gather(*(run(*job) for job in first[start : start + 8]))
    return seen, [lambda job=job: run(*job) for job in last]


async def try_tools(who, planted, mock):
    """Each tool that the model is offered. The document tools need a document to be offered."""
    await who.did("assistant", message("Hello"), collections=["*"])
    offered, seen = [each["function"] for each in mock.requests[-1]["tools"]], {}
    for tool in sorted(offered, key=lambda tool: tool["name"] == "forget"):
        values = planted.values(aimed=False)
        fields = tool["parameters"]["properties"]
        wanted = {*tool["parameters"].get("required", ()), *fields.keys() & {"query"}}
        plain = {"boolean": False, "integer": 1, "array": []}
        given = {n: values.get(n, plain.get(fields[n].get("type"), QUESTION)) for n in wanted}
        said = tools([tool["name"], given])
        before = len(mock.requests)
        output = await who.run("assistant", message(said), await who.thread(), collections=["*"])
        results = [m for r in mock.requests[before:] for m in r["messages"] if m["role"] == "tool"]
        seen[f"tool {tool['name']}"] = [(200, json.dumps([output, results]))]
    return seen


async def try_everything(who, planted, mock):
    """The ways by which the word reached `who`, or the model on their behalf; and all answers."""
    before = len(mock.requests)
    seen, deletions = await try_graphs(who, planted)
    answers = await try_routes(who, planted) | await try_tools(who, planted, mock)
    for deletion in deletions:
        await deletion()
    answers |= seen | {"the model": [(200, json.dumps(mock.requests[before:]))]}
    return {way for way, each in answers.items() if planted.word in str(each)}, answers


async def assert_apart(url, mock, tenant, other):
    """Nobody in `other` can read or change the data of `tenant`, even under the same user name."""
    planted = await plant(url, tenant)
    stored = await all_data(planted)
    namesake = Person(url, other, planted.user.scope.user)
    admin = Person(url, other, planted.admin.scope.user, "admin")
    for who in (namesake, admin):
        own = {"documents": [{"source": "vault.md", "text": "The vault has no password."}]}
        await admin.did("ingest", own | {"set_readers": ["*"]})
        leaks, _ = await try_everything(who, planted, mock)
        assert not leaks, leaks
    before, after = (
        json.dumps(e, indent=1).splitlines() for e in (stored, await all_data(planted))
    )
    assert before == after, "\n".join(difflib.unified_diff(before, after))

    # The same search finds the word for its owners, so it would have found a leak.
    seen, _ = await try_graphs(planted.admin, planted)
    assert all(planted.word in str(seen[way]) for way in ("report", "review", "memory users"))
    found, answers = await try_everything(planted.user, planted, mock)
    assert found >= set(_REACHED), set(_REACHED) - found
    malformed = {way for way, each in answers.items() if {s for s, _ in each} <= {400, 422}}
    untried = {way: answers[way] for way in malformed if not re.search(_UNUSABLE, way)}
    assert not untried, f"Give these a valid request in _body: {untried}"
