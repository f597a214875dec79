"""`hafiz chat` and `hafiz review` on every kind of pause, and `hafiz web`."""

import json
import signal
import subprocess
import sys
import time

import httpx
import jwt
import pytest

from tests.support.clients import ASK_LEAVE, pausing_project, tools
from tests.support.openai_mock import text_of
from tests.support.sdk import LIGHT, SECRET
from tests.support.server import Server

pytestmark = pytest.mark.slow

BOOK, PAY, ASK = ["book", {"days": 3}], ["pay", {"amount": 9}], ["ask", {"question": "Which day?"}]


def test_review_answers_a_tool_that_say_left_waiting(open_server, user):
    def hafiz(*args):
        done = open_server.cli(*args, "--user", user)
        return done.stdout + done.stderr

    assert "Run: hafiz review" in hafiz("say", tools(BOOK))
    assert 'Tool: book {"days": 3}' in hafiz("review")
    assert "must be JSON" in hafiz("review", "edit", "--text", "five")
    assert "Booked 5 days." in hafiz("review", "edit", "--text", '{"days": 5}')

    hafiz("say", tools(PAY))
    [waiting] = json.loads(hafiz("review", "--json"))
    assert waiting["actions"][0]["allowed"] == ["approve", "reject"]
    assert "not respond" in hafiz("review", "respond", "--text", "Done")
    assert "too much" in hafiz("review", "reject", waiting["id"][:8], "--text", "too much")
    assert "Nothing waits" in hafiz("review")


def test_review_finds_the_pauses_of_a_user_whom_another_claim_names(tmp_path, mock):
    env = LIGHT | mock.env | {"HAFIZ_AUTH_SECRET": SECRET, "HAFIZ_AUTH_USER_CLAIM": "oid"}
    token = jwt.encode({"sub": "pairwise", "oid": "sara", "exp": time.time() + 3600}, SECRET)
    with pausing_project(tmp_path, env) as server:
        server.cli("say", tools(BOOK), "--token", token)
        assert "Tool: book" in server.cli("review", "--token", token).stdout


def test_chat_asks_about_each_pause(open_server, user):
    typed = [tools(BOOK, ["book", {"days": 4}]), "approve", "edit", "[]", "edit", '{"days": 1}']
    typed += [tools(PAY), "Approve", tools(ASK), "respond", "دوشنبه", tools(BOOK), "skip"]
    options = ("chat", "--user", user, "--thread", "leave")
    first = open_server.cli(*options, input="\n".join(typed))
    assert "must be a JSON object" in first.stderr
    for said in ("Booked 3 days.", "Booked 1 days.", "Paid 9.", "They answered 'دوشنبه'."):
        assert said in first.stdout
    assert "Booked 4" not in first.stdout
    assert first.stdout.endswith("Run: hafiz review\n")
    assert "The tool said: Booked 3 days." in open_server.cli(*options, input="approve\n").stdout


@pytest.mark.needs("agent/rag")
def test_chat_shows_progress_and_sources_and_tells_the_time_zone(server, key, mock, monkeypatch):
    monkeypatch.setitem(server.env, "TZ", "Asia/Tehran")
    done = server.cli("chat", "--token", key, input=ASK_LEAVE)
    assert done.stdout == "You get **26 days** [1].\n\n- [1] leave.md, Leave › Annual, p. 2\n"
    assert "Searching the documents…" in done.stderr
    assert "Asia/Tehran" in text_of(mock.requests[-1])


@pytest.mark.needs("hafiz/web", "hafiz/ingestion", "agent/offline")
def test_web_starts_a_server_with_the_samples_and_opens_the_page(tmp_path):
    opened = tmp_path / "opened"
    browser = f"""{sys.executable} -c "open(r'{opened}', 'w').write('%s')" """
    nobody = Server(tmp_path, env={"HAFIZ_DATA_DIR": str(tmp_path / "data"), "BROWSER": browser})
    command = [sys.executable, "-m", "hafiz", "web", "--samples", "--url", nobody.url]
    with subprocess.Popen(
        command,
        cwd=tmp_path,
        env=nobody.env,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        # A job in the background of a script would inherit that Ctrl-C is ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as web:
        try:
            assert any("Ctrl-C" in line for line in web.stderr)
            assert httpx.get(opened.read_text()).headers["content-type"].startswith("text/html")
            assert "26 days" in nobody.cli("say", "How many days of annual leave do I get?").stdout
        finally:
            web.send_signal(signal.SIGINT)
    assert web.returncode == 0
    assert "No server answers" in nobody.cli("say", "Hello").stderr
