"""A model that the clients' tests can steer, and a project that differs from the template."""

import json
import re
import threading
import time

import httpx

from hafiz import turns
from tests.support import openai_mock
from tests.support.openai_mock import Error, OpenAIMock, call, text_of
from tests.support.server import ROOT, Server

PAUSE = "[pause]"
LEAVE = {
    "source": "leave.md",
    "text": "# Leave\f## Annual\n\nEvery employee gets 26 days of leave.",
}
ASK_LEAVE = "search: How many days of leave does every employee get?"


class Scripted:
    """Echoes, unless the user's message begins with one of these:

    `say: TEXT`, `fail:`, `search: QUESTION` (cited if it is about leave), `remember: FACT`, or
    `tools: [[NAME, ARGUMENTS], ...]`. It confirms every change to memory.
    """

    def __call__(self, request):
        if text_of(request).startswith("Confirm a change to memory"):
            return '{"authorised": true}'
        messages = request["messages"]
        at = max(n for n, each in enumerate(messages) if each["role"] == "user")
        asked = [each for each in messages if each["role"] == "user"]
        said = text_of({"messages": asked[-1:]}).split("\n\n<")[0]
        results = text_of({"messages": messages[at:]}, "tool")
        verb, _, rest = said.partition(": ")
        match verb, bool(results):
            case "say", _:
                return rest
            case "fail", _:
                return Error(400)
            case "search", False:
                return call("search_documents", question=rest)
            case "search", True:
                mark = re.search(r"\[\d+\]", results)
                return f"You get **26 days** {mark[0]}." if "leave" in rest else "I don't know."
            case "remember", False:
                return call("remember", text=rest, quote=rest)
            case "tools", False:
                return [call(name, json.dumps(arguments)) for name, arguments in json.loads(rest)]
            case _, True:
                return f"The tool said: {results}"
        return f"Re: {said}"


class PausingMock(OpenAIMock):
    """A streamed reply stops at each word PAUSE, until `go_on` is called."""

    def __init__(self, reply):
        super().__init__(reply)
        self.gate = None
        self._server.RequestHandlerClass = _PausingHandler

    def go_on(self, times=1):
        self.gate.release(times)


class _PausingHandler(openai_mock.Handler):
    def send(self, body, status=200, kind="application/json", headers=()):
        if kind != "text/event-stream" or PAUSE not in body:
            return super().send(body, status, kind, headers)
        gate = self.server.mock.gate = threading.Semaphore(0)
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.end_headers()
        for event in body.split("\n\n")[:-1]:
            if PAUSE in event:
                gate.acquire(timeout=60)
            else:
                self.wfile.write(f"{event}\n\n".encode())


def api(server, key, method, path, **options):
    """One request to the server. `key` is a bearer token, or None."""
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    return httpx.request(method, server.url + path, headers=headers, timeout=120, **options)


def run(server, key, graph, context=None, **input):
    """A graph's output, from a run without a thread."""
    body = {"assistant_id": graph, "input": input, "context": context or {}}
    return api(server, key, "POST", "/runs/wait", json=body).raise_for_status().json()


def memories(server, key, kind):
    return [m["text"] for m in run(server, key, "memory", action="list", kind=kind)["memories"]]


def threads(server, key):
    """What the user said in each of their threads."""
    found = api(server, key, "POST", "/threads/search", json={"limit": 100}).json()
    states = [api(server, key, "GET", f"/threads/{t['thread_id']}/state").json() for t in found]
    saved = [state["values"].get("messages", []) for state in states]
    return sorted([turns.text_of(m) for m in each if m["type"] == "human"] for each in saved)


def statuses(server, key):
    """The status of each run in the user's only thread, oldest first."""
    [thread] = api(server, key, "POST", "/threads/search", json={}).json()
    runs = api(server, key, "GET", f"/threads/{thread['thread_id']}/runs").json()
    return [each["status"] for each in reversed(runs)]


def eventually(check):
    """Poll a function until it returns something true."""
    deadline = time.monotonic() + 60
    while not (result := check()):
        assert time.monotonic() < deadline, "It never came true"
        time.sleep(0.1)
    return result


def tools(*calls):
    """The message that makes `Scripted` call these tools, each given as [name, arguments]."""
    return f"tools: {json.dumps(calls, ensure_ascii=False)}"


def pausing_project(folder, env):
    """`langgraph dev` on a project with tools that pause, and without the graphs of agent/rag."""
    server = Server(folder, durable=False, env=env)
    config = json.loads((ROOT / "langgraph.json").read_text())
    graphs = {name: each for name, each in config["graphs"].items() if "/rag/" not in each["path"]}
    graphs["assistant"] = {"path": f"{ROOT}/tests/support/pausing.py:graph"}
    (server.home / "langgraph.json").write_text(json.dumps(config | {"graphs": graphs}))
    return server


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def send(page, text):
    page.locator("button.send:not([type=button])").wait_for()  # The last turn has ended.
    page.locator(".box textarea").fill(text)
    page.locator("button.send:visible").click()


def say(page, text):
    """Send a message on the page, and return its finished reply."""
    send(page, text)
    reply = page.locator(".turn").last.locator(".reply")
    reply.wait_for()
    return reply
