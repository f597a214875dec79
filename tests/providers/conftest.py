import pytest

from tests.support.graphs import on


@pytest.fixture
def provider(request, configure):
    with request.param() as mock:
        configure(**mock.env, HAFIZ_MODEL_RETRIES=0, HAFIZ_RERANKER="off")
        yield mock
    assert mock.rejected == []


@pytest.fixture(params=["whole", "streamed"])
def turn(request, hafiz):
    """Send a message, and return the reply as it was saved."""

    async def send(text, thread="a"):
        modes = ["values", "messages"] if request.param == "streamed" else ["values"]
        async for _ in hafiz.assistant.astream({"messages": [text]}, on(thread), stream_mode=modes):
            pass
        return (await hafiz.state(thread))["messages"][-1]

    return send
