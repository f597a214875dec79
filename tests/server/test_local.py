"""What both local servers refuse: other sites' pages, other hosts, and a .env with a bad line."""

import json
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import pytest

from hafiz.server import env_file
from tests.support.sdk import LIGHT, SECRET, memory, message, new_thread, say, token, until
from tests.support.server import ROOT, Server

slow = pytest.mark.slow

BROKEN = 'HAFIZ_COLLECTION_READERS="{"hr": ["alice"]}"'
ROUTES = ["/threads", "/runs/wait", "/store/items", "/mcp", "/v1/models", "/chat", "/ok", "/deploy"]
FOREIGN = [
    {"Origin": "https://elsewhere.example"},
    {"Origin": "null"},
    {"Origin": "http://localhost:8080", "Sec-Fetch-Site": "same-site"},
    {"Origin": "https://smith.langchain.com.elsewhere.example"},
    {"Host": "elsewhere.example"},
    {"Host": "localhost.elsewhere.example:80", "Origin": "http://localhost.elsewhere.example:80"},
    {"X-Forwarded-For": "192.0.2.1"},  # As a tunnel or a proxy on this machine says it.
]


@pytest.fixture(scope="module", params=["hafiz serve", "langgraph dev"])
def server(request, tmp_path_factory, mock):
    folder = tmp_path_factory.mktemp("local")
    with Server(folder, request.param == "hafiz serve", LIGHT | mock.env) as server:
        yield server


@pytest.fixture
def http(server):
    with httpx.Client(base_url=server.url, trust_env=False, timeout=60) as http:
        yield http


@slow
def test_a_foreign_page_or_host_reaches_no_route(http):
    before = http.post("/threads/count", json={}).json()
    for headers in FOREIGN:
        for path in [*ROUTES, "/internal/truncate"]:
            for method in ("GET", "POST", "OPTIONS"):
                plain = headers | {"Content-Type": "text/plain"}
                answer = http.request(method, path, headers=plain, content="{}")
                closed = path in ("/deploy", "/internal/truncate") and answer.status_code == 404
                assert answer.status_code == 403 or closed, (headers, method, path)
                assert "access-control-allow-origin" not in answer.headers
    assert http.post("/threads/count", json={}).json() == before


@slow
def test_studio_agent_chat_ui_the_page_and_programs_get_in(server, http):
    for origin in ("https://smith.langchain.com", "https://agentchat.vercel.app"):
        asking = {"Origin": origin, "Access-Control-Request-Method": "POST"}
        preflight = http.options("/threads", headers=asking)
        assert preflight.headers["access-control-allow-private-network"] == "true"
        answer = http.post("/threads", json={}, headers={"Origin": origin})
        assert answer.is_success
        for each in (preflight, answer):
            assert each.headers["access-control-allow-origin"] == origin
    for name in ("127.0.0.1", "localhost", "[::1]", "host.docker.internal"):
        host = f"{name}:{server.port}"
        for headers in ({"Host": host}, {"Host": host, "Origin": f"http://{host}"}):
            assert http.post("/threads", json={}, headers=headers).is_success, headers


@pytest.fixture
def listener():
    """A webhook's receiver. It lists the bodies that it was sent."""
    bodies = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as receiver:
        threading.Thread(target=receiver.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{receiver.server_port}/done", bodies
        receiver.shutdown()


@slow
def test_a_webhook_s_host_is_refused_until_it_is_listed(http, listener):
    url, bodies = listener
    run = {"assistant_id": "assistant", "input": message("Hello"), "webhook": url}
    for path, body in {"/runs/wait": run, "/runs/crons": run | {"schedule": "0 0 1 1 *"}}.items():
        assert http.post(path, json=body).json()["detail"] == "Webhook domain not allowed"
    assert bodies == []


@slow
async def test_a_restart_with_a_secret_keeps_threads_and_an_edited_default_assistant(server):
    client = server.client()
    thread = await new_thread(client)
    await say(client, thread, "Hello", context={"user_id": "sara"})
    [default] = await client.assistants.search(graph_id="assistant")
    await client.assistants.update(default["assistant_id"], context={"user_id": "omid"})
    await say(client, await new_thread(client), "Hello", context={"user_id": "omid"})
    await memory(client, "omid", "erase")
    server.stop()
    server.env["HAFIZ_AUTH_SECRET"] = SECRET
    server.start()  # The last test of this server.

    sara, omid = server.client(token("sara")), server.client(token("omid"))
    assert await say(sara, thread, "Again") == "Re: Again"
    assert await omid.threads.search() == []
    [kept] = await sara.assistants.search(graph_id="assistant")
    assert kept["context"] == {"user_id": "omid"}


@slow
async def test_the_operator_lists_origins_and_webhooks_and_a_secret_allows_any_host(
    tmp_path, mock, listener
):
    config = json.loads((ROOT / "langgraph.json").read_bytes())
    config["webhooks"]["url"]["allowed_domains"] = ["127.0.0.1"]
    (tmp_path / "langgraph.json").write_text(json.dumps(config))
    env = {"HAFIZ_AUTH_SECRET": SECRET, "CORS_ALLOW_ORIGINS": "https://app.example"}
    url, bodies = listener
    expected = [
        (200, {"Origin": "https://app.example", "x-auth-scheme": "langsmith"}),
        (200, {"Host": "hafiz.example", "Origin": "https://hafiz.example"}),
        (200, {"Origin": "https://hafiz.example", "Sec-Fetch-Site": "same-origin"}),
        (403, {"Origin": "https://agentchat.vercel.app"}),
    ]
    with Server(tmp_path, durable=False, env=LIGHT | mock.env | env) as server:
        bearer = {"Authorization": f"Bearer {token('sara')}"}
        async with httpx.AsyncClient(base_url=server.url, headers=bearer, trust_env=False) as http:
            for status, headers in expected:
                assert (await http.post("/threads", json={}, headers=headers)).status_code == status
        sara = server.client(token("sara"))
        await sara.runs.wait(await new_thread(sara), "assistant", input=message("Hi"), webhook=url)

        async def delivered():
            return bodies

        assert (await until(delivered))[0]["status"] == "success"


@pytest.mark.parametrize(
    ("text", "named"),
    [
        (f"# Readers\nA=1\n\n\n{BROKEN}\nB=2", "Line 5 of .* .HAFIZ_COLLECTION_READERS"),
        (f"\ufeffA=1\r\n\r\nexport {BROKEN}\r\n", "Line 3 of .* .HAFIZ_COLLECTION_READERS"),
        ('HAFIZ_AUTH_SECRET="alice\nB=2', "Line 1 .*HAFIZ_AUTH_SECRET"),
        ("HAFIZ_AUTH_SECRET: alice", "Line 1 .*HAFIZ_AUTH_SECRET"),
        ("HAFIZ_AUTH_SECRET:alice==", "Line 1 .*HAFIZ_AUTH_SECRET"),
        ("HAFIZ_AUTH_SECRET=\nalice", "Line 2 "),
        ("\u200fHAFIZ_AUTH_SECRET=alice", "Line 1 "),
        ("HAFIZ_AUTH_SECRET=alice".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_line_that_would_be_dropped_is_named_without_its_value(tmp_path, text, named):
    (tmp_path / ".env").write_bytes(text if isinstance(text, bytes) else text.encode())
    fault = env_file.fault(tmp_path / ".env")
    assert re.search(named, fault)
    assert "alice" not in fault


def test_the_example_with_every_line_in_use_and_a_file_from_notepad_are_read(tmp_path):
    example = re.sub(r"(?m)^# (?=[A-Z_]+=)", "", (ROOT / ".env.example").read_text("utf-8"))
    quoted = 'READERS=\'{"hr": ["سارة"]}\'  # a comment\nEMPTY=\n'
    (tmp_path / ".env").write_text(example + quoted, encoding="utf-8-sig", newline="\r\n")
    assert env_file.fault(tmp_path / ".env") is None
    assert env_file.fault(tmp_path / "none") is None


@slow
@pytest.mark.parametrize("durable", [True, False])
def test_neither_server_starts_on_a_bad_line(tmp_path, durable):
    server = Server(tmp_path, durable)
    (tmp_path / ".env").write_text(f"{BROKEN}\n")
    command = [sys.executable, "-m", *(each for each in server.command() if each != "--no-reload")]
    ended = subprocess.run(
        command, cwd=tmp_path, env=server.env, capture_output=True, text=True, timeout=120
    )
    assert "Line 1 of .env (HAFIZ_COLLECTION_READERS)" in ended.stderr


@slow
@pytest.mark.parametrize("durable", [True, False])
def test_neither_server_starts_on_a_runtime_that_it_cannot_adapt(tmp_path, durable):
    newer = tmp_path / "newer/langgraph_api-0.17.0rc6.dist-info"
    newer.mkdir(parents=True)
    (newer / "METADATA").write_text("Name: langgraph-api\nVersion: 0.17.0rc6\n")
    server = Server(tmp_path, durable, {"PYTHONPATH": str(newer.parent)})
    command = [sys.executable, "-m", *server.command()]
    ended = subprocess.run(
        command, cwd=tmp_path, env=server.env, capture_output=True, text=True, timeout=120
    )
    assert ended.returncode
    assert "needs langgraph-api 0.16, not 0.17.0rc6" in ended.stderr
    assert not list(server.data_dir.glob("*.sqlite"))
