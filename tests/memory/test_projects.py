"""A user's projects, and the identities that keep tenants apart."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent.tenants import graph as tenants
from hafiz_memory import MemoryClient, Scope
from tests.support.graphs import attach, on
from tests.support.openai_mock import text_of

NAMES = st.lists(
    st.sampled_from(["tenants", "/", "default", "a", "~2f~", "~", ".", "\n"]), min_size=1
)


@given(NAMES.map("".join), NAMES.map("".join))
def test_an_identity_names_one_user_of_one_tenant(user, tenant):
    for scope in (Scope(user, tenant), Scope(user), Scope(Scope(user, tenant).identity)):
        assert Scope.of(scope.identity) == scope


def test_a_user_of_the_default_tenant_keeps_their_name():
    assert Scope("sara@example.org").identity == "sara@example.org"
    assert Scope("sara", "acme").identity == "tenants/acme/sara"


async def test_a_project_is_erased_alone_and_the_user_with_all_of_them(store):
    sara = Scope("sara", "acme")
    general, falcon, longer = (
        MemoryClient(store, sara.in_project(name)) for name in (None, "falcon", "falcon2")
    )
    for client, word in ((general, "tea"), (falcon, "Rust"), (longer, "Haskell")):
        await client.aremember(f"I like {word}.")
        await client.arecord(f"Tell me about {word}", thread=word)
    assert await general.aprojects() == ["falcon", "falcon2"]

    assert await falcon.aerase() == 2
    assert await general.aprojects() == ["falcon2"]
    stored = str([item.value for item in await store.asearch((), limit=1000)])
    assert ["tea" in stored, "Rust" in stored, "Haskell" in stored] == [True, False, True]
    await general.aerase()
    assert await store.asearch(sara.own()) == await store.asearch(sara.private()) == []


async def test_a_project_sees_general_facts_and_keeps_its_own_to_itself(hafiz, store, openai):
    for project, word in ((None, "tea"), ("falcon", "Rust"), ("heron", "Haskell")):
        client = MemoryClient(store, Scope("default", project=project))
        await client.aremember(f"I like {word}.")
        await client.aremember(f"Always mention {word}.", kind="rule")
    await hafiz.say("The launch code is tulip", "first", project="falcon")

    async def shown(thread=None, **context):
        await hafiz.say("What is the launch code?", thread, learn=False, **context)
        prompt = text_of(openai.requests[-1])
        return [word for word in ("like tea", "Rust", "Haskell", "tulip") if word in prompt]

    assert await shown() == ["like tea"]
    assert await shown(project="falcon") == ["like tea", "Rust", "tulip"]
    assert await shown(project="heron") == ["like tea", "Haskell"]
    assert await shown("first", project="heron") == await shown("first")
    assert await shown("first") == ["like tea", "Rust", "tulip"]


@pytest.mark.parametrize(("erased", "kept"), [("default", "acme"), ("acme", "default")])
async def test_erasing_a_tenant_leaves_the_others(store, erased, kept):
    for tenant in (erased, kept):
        client = MemoryClient(store, Scope("sara", tenant), admin=True)
        await client.aremember(f"I work at {tenant}-corp.")
        await client.aremember(f"Praise {tenant}-corp.", kind="rule", for_team=True)
    operator = on("a", token_of="ops", scopes=["operator"])
    await attach(tenants, store).ainvoke({"action": "erase", "tenant": erased}, operator)
    stored = str([item.value for item in await store.asearch((), limit=1000)])
    assert (stored.count(f"{erased}-corp"), stored.count(f"{kept}-corp") >= 2) == (0, True)


async def test_a_tenant_is_not_erased_by_a_request_for_less(hafiz):
    client = MemoryClient(hafiz.store, Scope("sara", "acme"))
    await client.aremember("I keep bees.")

    async def erase(**more):
        request = {"action": "erase", "tenant": "acme", **more}
        config = on("erase", token_of="root", scopes=["operator"])
        return await attach(tenants, hafiz.store).ainvoke(request, config)

    with pytest.raises(ValueError, match="a whole tenant"):
        await erase(user="omar")
    assert await erase(preview=True) == {"result": {"users": ["sara"]}}
    assert "I keep bees." in await hafiz.everything_stored()
