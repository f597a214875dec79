"""What an erasure cannot reach on this server."""

import os


def after_erasure() -> dict[str, str]:
    """A warning for the erasure's result, under plain `langgraph dev`. `hafiz serve` scrubs."""
    is_development = os.environ.get("LANGSMITH_LANGGRAPH_API_VARIANT") == "local_dev"
    if not is_development or "HAFIZ_HTTP_APP" in os.environ:
        return {}
    return {
        "warning": "`langgraph dev` keeps erased text in its own files. To be rid of it, stop the "
        "server and delete .langgraph_api, which holds every user's data. `hafiz serve` keeps none."
    }
