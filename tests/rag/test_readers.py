"""The readers that an admin sets, beside those that the operator does."""

import pytest

from agent.access import Refused
from agent.rag.ingest import graph
from tests.support.graphs import attach, on


async def test_a_reader_must_be_on_both_lists(store, configure):
    configure(HAFIZ_COLLECTION_READERS='{"hr": ["sara", "role:hr"]}')

    async def run(user, *scopes, collection="hr", **request):
        config = on("a", token_of=f"tenants/acme/{user}", scopes=scopes)
        return await attach(graph, store).ainvoke(
            request, config, context={"collection": collection}
        )

    output = await run("root", "admin", set_readers=["omar", "lina"])
    assert (output["readers"], output["limited_to"]) == (["omar", "lina"], ["sara", "role:hr"])
    assert (await run("omar", "role:hr"))["catalog"] == []
    for user in ("sara", "lina"):
        with pytest.raises(Refused, match="limited to certain users"):
            await run(user)
    with pytest.raises(Refused, match="Use that spelling"):
        await run("root", "admin", collection="HR", set_readers=["*"])

    assert (await run("root", "admin", set_readers=["*"]))["readers"] == ["sara", "role:hr"]
    assert (await run("sara"))["catalog"] == []
