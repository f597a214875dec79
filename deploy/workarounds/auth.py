"""Call the platform's authentication handlers with what the platform would give them."""

from collections.abc import Awaitable, Callable
from typing import Any

from aegra_api.core import auth_handlers
from aegra_api.core.auth_middleware import get_auth_instance
from langgraph_sdk import Auth

from deploy.workarounds import wrap

Handler = Callable[..., Awaitable[Any]]

_NAMESPACE_KEYS = {"search": "namespace_prefix", "list_namespaces": "prefix"}


def apply() -> None:
    # If the handlers fail to load, Aegra would serve everyone as one anonymous user.
    if (auth := get_auth_instance()) is None:
        raise SystemExit("The handlers at auth.path in langgraph.json did not load.")
    wrap(auth, "_authenticate_handler", _with_byte_headers)
    wrap(auth_handlers, "_get_handler", _with_platform_values)


async def _with_byte_headers(stock: Handler, headers: dict[str, str]) -> Any:
    return await stock({name.encode(): value.encode() for name, value in headers.items()})


def _with_platform_values(stock: Callable[..., Handler], *event: Any) -> Handler:
    rule = stock(*event)

    async def handler(ctx: Auth.types.AuthContext, value: dict[str, Any]) -> Any:
        if "metadata" in value and value["metadata"] is None:
            value["metadata"] = {}
        if ctx.resource != "store":
            return await rule(ctx=ctx, value=value)
        key = _NAMESPACE_KEYS.get(ctx.action, "namespace")
        value["namespace"] = value[key]
        verdict = await rule(ctx=ctx, value=value)
        # A rule may narrow the namespace in place. Aegra reads only what it returns.
        return False if verdict is False else {key: list(value["namespace"])}

    return handler
