"""Several organisations on Aegra."""

from tests.scale.aegra.cluster import Process, new_database
from tests.support import canary
from tests.support.clients import Scripted
from tests.support.openai_mock import OpenAIMock


async def test_tenants_are_kept_apart_and_erased_whole(services, tmp_path):
    with OpenAIMock(Scripted()) as mock:
        env = mock.env | canary.ENV
        env["DATABASE_URL"] = new_database(services["DATABASE_URL"])
        env["REDIS_URL"] = services["REDIS_URL"].removesuffix("0") + "2"
        with Process(tmp_path, env) as server:
            await canary.assert_apart(server.url, mock, "acme", "default")

            planted = await canary.plant(server.url, "leaving")
            operator = canary.Person(server.url, "default", "operator", "operator")
            assert planted.word in str(await canary.all_data(planted))
            await operator.did("tenants", {"action": "erase", "tenant": "leaving"})
            listed = (await operator.did("tenants", {"action": "list"}))["result"]["tenants"]
            assert [each["tenant"] for each in listed] == ["acme", "default"]
