"""Aegra, serving langgraph.json. From the project's root:

uvicorn --factory deploy.server:create_app --env-file .env
"""

from collections.abc import Collection
from importlib import import_module
from pathlib import Path

from dotenv import load_dotenv
from fastapi import FastAPI
from starlette.applications import Starlette

from deploy.workarounds import WORKAROUNDS
from store_config.settings import settings


def create_app(workarounds: Collection[str] = WORKAROUNDS) -> FastAPI:
    """Aegra reads its settings and builds its routes on import, so it is imported last."""
    load_dotenv(Path(__file__).with_name("aegra.env"))
    if not settings().auth_enabled:
        raise SystemExit("Set HAFIZ_AUTH_SECRET or HAFIZ_AUTH_JWKS_URL: this server needs tokens.")
    for name in workarounds:
        import_module(f"deploy.workarounds.{name}").apply()
    app: FastAPI = import_module("aegra_api.main").app
    _mount_own_app(app)
    return app


def _mount_own_app(app: FastAPI) -> None:
    """Aegra takes only a FastAPI app for `http.app`, so our routes and middleware join its own."""
    own: Starlette = import_module("hafiz.app").app
    app.router.routes[:0] = own.routes
    app.user_middleware += own.user_middleware
