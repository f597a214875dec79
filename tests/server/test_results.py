"""A run without a thread that ends before its request has read its events."""

import json

import pytest

from hafiz.client import connect
from tests.support.sdk import LIGHT, SECRET, token
from tests.support.server import ROOT, Server


@pytest.mark.slow
@pytest.mark.parametrize(("first", "later"), [("5", "0"), ("0", "5")])
async def test_its_result_arrives_all_the_same(tmp_path, first, later):
    config = json.loads((ROOT / "langgraph.json").read_text())
    config["graphs"] = {"lagging": f"{ROOT}/tests/server/lagging.py:graph"}
    (tmp_path / "langgraph.json").write_text(json.dumps(config))
    env = LIGHT | {"HAFIZ_AUTH_SECRET": SECRET, "LAG_FIRST": first, "LAG_LATER": later}
    with Server(tmp_path, durable=False, env=env) as server:
        async with connect(server.url, token("bob")) as bob:
            assert await bob.run("lagging", {"status": "asked"}) == {"status": "answered"}
