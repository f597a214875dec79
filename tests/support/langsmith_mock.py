"""Enough of LangSmith's API, on loopback, to receive datasets, experiments, runs and feedback."""

import json
import uuid
from collections import defaultdict
from urllib.parse import parse_qs, urlsplit

from tests.support.loopback import Loopback, QuietHandler

KEY = "lsv2-test"
_ID = str(uuid.UUID(int=1))
_NOW = "2026-01-01T00:00:00Z"


class LangSmithMock(Loopback):
    """`requests` lists all that arrived; `stored[kind]` holds the objects by id."""

    def __init__(self):
        super().__init__(_Handler)
        self.requests = []
        self.stored = defaultdict(dict)
        self.env = {"LANGSMITH_ENDPOINT": self.origin, "LANGSMITH_API_KEY": KEY}

    def all(self, kind):
        return list(self.stored[kind].values())

    def _keep(self, kind, item):
        key = item.get("id") or str(uuid.uuid4())
        stamps = {"id": key, "tenant_id": _ID, "created_at": _NOW, "start_time": _NOW}
        kept = self.stored[kind].setdefault(key, stamps)
        kept.update({name: value for name, value in item.items() if value is not None})
        return kept

    def _answer(self, method, path, query, body):
        match method, path.strip("/").split("/"):
            case "GET", ["info"]:
                return {"batch_ingest_config": {"use_multipart_endpoint": False} | _BATCHING}
            case "GET", ["settings"]:
                return {"id": _ID, "display_name": "Test", "created_at": _NOW}
            case "GET", ["datasets"]:
                return [each for each in self.all("datasets") if [each["name"]] == query["name"]]
            case "GET", ["examples"]:
                found = [e for e in self.all("examples") if [e["dataset_id"]] == query["dataset"]]
                return found[int(query["offset"][0]) :][: int(query["limit"][0])]
            case "GET", ["sessions"]:
                return self.all("sessions")[:1]
            case (("GET" | "PATCH"), ["sessions", key]):
                return self._keep("sessions", (body or {}) | {"id": key})
            case "POST", ["datasets" | "sessions" | "feedback" as kind]:
                return self._keep(kind, body)
            case "DELETE", ["feedback", key]:
                return self.stored["feedback"].pop(key, None)
            case "POST", ["examples", "bulk"]:
                return [self._keep("examples", example) for example in body]
            case "POST", ["runs", "batch"]:
                return [self._keep("runs", run) for runs in body.values() for run in runs]
        return None


_BATCHING = {
    "size_limit": 100,
    "size_limit_bytes": None,
    "scale_up_qsize_trigger": 1000,
    "scale_up_nthreads_limit": 1,
    "scale_down_nempty_trigger": 4,
}


class _Handler(QuietHandler):
    def respond(self):
        mock, url = self.server.mock, urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        mock.requests.append(f"{self.command} {url.path}")
        status, answer = 401, {"detail": "Invalid token"}
        if self.headers.get("x-api-key") == KEY:
            answer = mock._answer(
                self.command, url.path, parse_qs(url.query), json.loads(body or "null")
            )
            status = 404 if answer is None else 200
        content = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PATCH = do_DELETE = respond
