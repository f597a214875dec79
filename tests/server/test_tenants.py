"""Several organisations on one server."""

import json
import uuid

import pytest

from tests.server.test_erase import files_with
from tests.support import canary
from tests.support.canary import QUESTION, Person
from tests.support.clients import Scripted
from tests.support.sdk import APPROVE, EVERY_SECOND, message, until
from tests.support.server import Server

pytestmark = [pytest.mark.slow, pytest.mark.needs("agent/rag", "agent/offline")]

SERVER_ENV = canary.ENV


@pytest.fixture(scope="module")
def model():
    return Scripted()


@pytest.fixture
def people(server):
    """A user and an admin of a new tenant."""

    def make(user="sara"):
        tenant = f"شركة.{uuid.uuid4().hex[:8]}"
        return Person(server.url, tenant, user), Person(server.url, tenant, "root", "admin")

    return make


@pytest.fixture
def operator(server):
    return server.cli("token", "ops", "--operator").stdout.strip()


def vault(password):
    return {"documents": [{"source": "v.md", "text": f"The password of the vault is {password}."}]}


@pytest.mark.needs("hafiz/admin")
@pytest.mark.parametrize(("tenant", "other"), [("acme", "Acme"), ("default", "acme-2")])
async def test_nothing_of_a_tenant_reaches_another(server, mock, tenant, other):
    await canary.assert_apart(server.url, mock, tenant, other)


@pytest.mark.needs("hafiz/admin")
async def test_nothing_reaches_the_default_tenant_under_langgraph_dev(tmp_path, mock):
    with Server(tmp_path, durable=False, env=canary.ENV | mock.env) as server:
        await canary.assert_apart(server.url, mock, "acme", "default")


async def test_a_resumed_review_and_a_cron_stay_in_their_tenant(server, people):
    (sara, root), (_, other_root) = people(), people()
    await root.did("ingest", vault("tulip"))
    await other_root.did("ingest", vault("cactus"))
    thread = await sara.thread()
    await sara.did("assistant", message(QUESTION), thread, model="offline")
    [review] = (await root.did("review", {}))["reviews"]
    assert review["user"] == "sara"
    await root.did("review", {"ticket": review["ticket"], "response": APPROVE["resume"]})
    await sara.idle(thread)
    state = await sara.call("GET", f"/threads/{thread}/state")
    assert "tulip" in state["values"]["messages"][-1]["content"]
    [decided] = (await root.did("review", {"history": True}))["decided"]
    assert (decided["user"], decided["by"]) == ("sara", "root")
    assert QUESTION in str(await sara.did("memory", {"action": "list"}))

    thread = await sara.thread()
    cron = {"assistant_id": "ingest", "schedule": EVERY_SECOND, "input": {}}
    cron = await sara.call("POST", f"/threads/{thread}/runs/crons", cron)

    async def catalog():
        return (await sara.call("GET", f"/threads/{thread}/state"))["values"].get("catalog")

    assert [each["source"] for each in await until(catalog)] == ["v.md"]
    await sara.call("DELETE", f"/runs/crons/{cron['cron_id']}")


@pytest.mark.needs("hafiz/openai")
async def test_a_gateway_speaks_only_for_its_own_tenants_users(server, people):
    (sara, _), (namesake, _) = people(), people()
    gateway = Person(server.url, sara.scope.tenant, "webui", "gateway")
    for user, said in (("sara", "I keep bees"), (namesake.scope.identity, "I keep goats")):
        body = {"model": "assistant", "user": user} | message(said)
        await gateway.call("POST", "/v1/chat/completions", body, headers={"X-Hafiz-Chat": "one"})
    texts = [
        [each["text"] for each in (await who.did("memory", {"action": "list"}))["memories"]]
        for who in (sara, namesake)
    ]
    assert texts == [["I keep bees"], []]


async def test_a_block_and_a_named_thread_are_the_tenants_own(server, people):
    (sara, root), (namesake, _) = people(), people()
    said = [
        server.cli("say", "Hi", "--thread=a", "--json", "--token", w.token)
        for w in (sara, namesake)
    ]
    assert len({json.loads(each.stdout)["thread_id"] for each in said}) == 2
    assert server.cli("users", "block", "sara", "--token", root.token).returncode == 0
    statuses = [(await who.send("GET", "/whoami")).status_code for who in (sara, namesake)]
    assert statuses == [403, 200]
    listed = server.cli("users", "list", "--json", "--token", root.token).stdout
    assert json.loads(listed) == {"users": [{"user": "sara", "blocked": True}]}


async def test_an_admin_shares_assistants_in_their_tenant_and_changes_no_default_one(people):
    (sara, root), (namesake, other_root) = people(), people()
    body = {"graph_id": "assistant", "metadata": {"shared": True}}
    shared = (await root.call("POST", "/assistants", body))["assistant_id"]
    for who, expected in ((sara, [shared]), (namesake, [])):
        found = await who.call("POST", "/assistants/search", {"metadata": {"shared": True}})
        assert [each["assistant_id"] for each in found] == expected
    posing = body | {"metadata": {"shared": sara.scope.tenant}}
    assert (await other_root.send("POST", "/assistants", posing)).status_code == 403
    [default] = await root.call(
        "POST", "/assistants/search", {"graph_id": "rag", "metadata": {"created_by": "system"}}
    )
    for method in ("PATCH", "DELETE"):
        changed = await root.send(method, f"/assistants/{default['assistant_id']}", {"name": "x"})
        assert changed.status_code == 403


@pytest.mark.needs("hafiz/ingestion")
async def test_an_admin_sets_readers_with_no_restart(server, people):
    (sara, root), (namesake, other_root) = people(), people()
    for admin in (root, other_root):
        await admin.did("ingest", vault("tulip"), collection="hr")

    async def may_read():
        outputs = [await who.run("ingest", {}, collection="hr") for who in (sara, namesake)]
        return ["catalog" in each for each in outputs]

    def set_readers(*arguments, by=root):
        return server.cli("docs", "readers", *arguments, "--collection=hr", "--token", by.token)

    assert "read by omar, admins" in set_readers("omar").stdout
    assert await may_read() == [False, True]
    assert "needs the admin scope" in set_readers("sara", by=sara).stderr
    set_readers("omar", "sara")
    assert await may_read() == [True, True]


async def test_the_operator_lists_exports_and_erases_a_tenant(server, people, operator):
    (kept, _), (_, root) = people(), people()
    await kept.did("memory", {"action": "add", "kind": "semantic", "text": "I keep bees."})
    tenant = root.scope.tenant
    planted = await canary.plant(server.url, tenant)
    lurker = Person(server.url, tenant, "lurker")  # has nothing in the store
    thread = await lurker.thread(title=planted.word)

    def tenants(*arguments, token=operator):
        return server.cli("tenants", *arguments, "--json", "--token", token)

    def listed():
        return {each["tenant"]: each for each in json.loads(tenants("list").stdout)["tenants"]}

    assert "operator scope" in tenants("list", token=root.token).stderr
    assert (await root.send("GET", "/admin/data-dir")).status_code in (403, 404)
    assert (listed()[tenant]["users"], listed()[tenant]["input_tokens"] > 0) == (4, True)
    exported = json.loads(tenants("export", tenant).stdout)
    theirs = exported["users"][planted.user.scope.user]
    for part in ("memories", "ratings", "conversations", "assistants", "crons", "records"):
        assert planted.word in str(theirs[part]), part
    assert {each["namespace"][2] for each in exported["records"]} == {
        "team", "documents", "reviews", "blocked",
    }  # fmt: skip
    assert "bees" not in str(exported)

    assert "Confirm with --yes" in tenants("erase", tenant).stderr
    assert tenants("erase", tenant, "--yes").returncode == 0
    assert files_with(server.data_dir, [planted.word]) == set()
    assert (tenant in listed(), kept.scope.tenant in listed()) == (False, True)
    assert (await lurker.send("GET", f"/threads/{thread}")).status_code == 404
    assert "bees" in str(await kept.did("memory", {"action": "list"}))
    # Its tokens still work, and find an empty tenant.
    assert (await lurker.did("memory", {"action": "list"}))["memories"] == []
    # No cache of the server's brings anything back.
    for who in (planted.user, planted.admin):
        seen, _ = await canary.try_graphs(who, planted)
        seen["assistants"] = await who.call("POST", "/assistants/search", {"limit": 100})
        assert planted.word not in str(seen)


async def test_deleting_a_project_names_what_goes_and_leaves_the_rest(server, people):
    sara, _ = people()
    for text, project in (("I like tea", None), ("Use Rust", "falcon"), ("Use Go", "heron")):
        option = [f"--project={project}"] if project else []
        server.cli("say", f"remember: {text}", *option, "--token", sara.token)
    await sara.did("assistant", message("Hush"), await sara.thread(), project="falcon", learn=False)

    def projects(*arguments):
        return server.cli("projects", *arguments, "--token", sara.token)

    assert projects("list").stdout.split() == ["falcon", "heron"]
    named = projects("delete", "falcon").stderr
    assert all(each in named for each in ("conversation: Hush", "Use Rust", "Nothing was erased"))
    assert "tea" not in named
    assert "2 threads" in projects("delete", "falcon", "--yes").stdout
    assert files_with(server.data_dir, ["Use Rust"]) == set()
    left = str(await sara.did("memory", {"action": "export"}))
    assert [each in left for each in ("tea", "Use Go", "Rust", "Hush")] == [
        True,
        True,
        False,
        False,
    ]
    assert "no project 'falcon'" in projects("delete", "falcon", "--yes").stderr
