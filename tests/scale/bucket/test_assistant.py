"""The assistant on `langgraph dev`, set up as docs/bucket.md says."""

import json
import shutil

from hafiz.client import connect
from tests.scale.bucket.seaweed import BUCKET, credentials
from tests.support.server import ROOT, Server


async def say(user, thread, text, **options):
    turn = {"messages": [{"role": "user", "content": text}]}
    state = await user.sdk.runs.wait(thread, "assistant", input=turn, **options)
    return [m["content"] for m in state["messages"] if m["type"] == "human"]


async def test_a_conversation_outlives_its_server_and_forks(tmp_path, endpoint, prefix, store):
    config = json.loads((ROOT / "langgraph.json").read_bytes())
    config["checkpointer"]["path"] = "./store_config/bucket/__init__.py:checkpointer"
    (tmp_path / "langgraph.json").write_text(json.dumps(config))
    env = {"HAFIZ_BUCKET_URL": f"s3://{BUCKET}/{prefix}", "HAFIZ_REFLECT_AFTER_SECONDS": "0"}

    with Server(tmp_path, durable=False, env=env | credentials(endpoint)) as server:
        async with connect(server.url) as user:
            thread = await user.thread("chat")
            await say(user, thread, "اسمي سارة")
            early = (await user.sdk.threads.get_state(thread))["checkpoint"]
            await say(user, thread, "two")
        server.stop()
        shutil.rmtree(server.data_dir)  # only the bucket is left
        server.start()
        async with connect(server.url) as user:
            assert await user.thread("chat") == thread
            assert await say(user, thread, "three") == ["اسمي سارة", "two", "three"]
            assert await say(user, thread, "fork", checkpoint=early) == ["اسمي سارة", "fork"]
            assert await say(user, thread, "on") == ["اسمي سارة", "fork", "on"]
            assert len(await user.sdk.threads.get_history(thread, limit=5)) == 5
            await user.sdk.threads.delete(thread)
    assert store.list().collect() == []
