"""How graph code calls its own server: to queue a background run, or to delete threads."""

from functools import cache

from langgraph_sdk import get_client
from langgraph_sdk.client import LangGraphClient


@cache
def client() -> LangGraphClient:
    """An in-process client. It passes no authentication, so the caller must check rights itself."""
    return get_client(api_key=None)
