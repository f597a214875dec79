"""`keep_latest` keeps the writes that `messages` is rebuilt from. Removed text must leave them."""

import pytest

from tests.support.graphs import on


@pytest.mark.parametrize("durability", ["sync", "exit"])
async def test_cleared_text_is_not_needed_to_rebuild_the_thread(
    hafiz, openai, configure, durability
):
    async def needed():
        saver = hafiz.assistant.checkpointer
        latest = await saver.aget_tuple(on("a"))
        if "messages" in latest.checkpoint["channel_values"]:
            return str(latest.checkpoint)
        history = await saver.aget_delta_channel_history(
            config=latest.config, channels=["messages"]
        )
        return str((latest.checkpoint, history))

    await hafiz.say("I collect zanzibarite. " * 9, "a")
    configure(HAFIZ_SUMMARISE_AFTER_TOKENS=20)
    openai.script("They collect zanzibarite.")
    await hafiz.say("Go on", "a")
    assert "They collect zanzibarite" in await needed()
    await hafiz.assistant.ainvoke({"messages": ["/clear"]}, on("a"), durability=durability)
    assert "zanzibarite" not in await needed()
