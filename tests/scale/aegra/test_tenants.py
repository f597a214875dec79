"""Several organisations on Aegra."""

from tests.scale.aegra.cluster import Process
from tests.support import canary
from tests.support.clients import Scripted
from tests.support.openai_mock import OpenAIMock


async def test_tenants_are_kept_apart_and_erased_whole(services, tmp_path):
    with OpenAIMock(Scripted()) as mock:
        # A queue of its own, or the other tests' processes would take its runs.
        env = services | mock.env | canary.ENV | {"WORKER_QUEUE_KEY": "aegra:tenants"}
        with Process(tmp_path, env) as server:
            await canary.assert_apart(server.url, mock, "acme", "default")

            planted = await canary.plant(server.url, "leaving")
            operator = canary.Person(server.url, "default", "operator", "operator")
            assert planted.word in str(await canary.all_data(planted))
            await operator.did("tenants", {"action": "erase", "tenant": "leaving"})
            listed = (await operator.did("tenants", {"action": "list"}))["result"]["tenants"]
            assert [each["tenant"] for each in listed] == ["acme", "default"]
