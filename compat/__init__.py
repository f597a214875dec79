"""Keeps the names of earlier releases importable. A reader of Hafiz can skip this folder."""

import sys
from collections.abc import Awaitable, Callable, Sequence
from functools import partial, wraps
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from inspect import iscoroutinefunction
from types import ModuleType
from typing import Any

from compat.aliases import MOVED, RENAMED, TOOK_A_SHELF


def _look_up(module: str, name: str) -> Any:
    """A name that `module` no longer has, from the module that has it now."""
    for home in MOVED.get(module, "").split() if not name.startswith("__") else ():
        names = vars(import_module(home))
        for spelling in (name, RENAMED.get(name)):
            if spelling in names:
                return names[spelling]
    raise AttributeError(f"module {module!r} has no attribute {name!r}")


def _taking_shelf(function: Callable[..., Awaitable[Any]]) -> Callable[..., Awaitable[Any]]:
    @wraps(function)
    async def call(*args: Any, **kwargs: Any) -> Any:
        if "shelf" in kwargs:
            kwargs["memory"] = kwargs.pop("shelf")
        return await function(*args, **kwargs)

    return call


class _Loader(SourceFileLoader):
    """Loads the module's file, if it still has one, and looks elsewhere for what that lacks."""

    def exec_module(self, module: ModuleType) -> None:
        if self.path:
            super().exec_module(module)
        vars(module)["__getattr__"] = partial(_look_up, self.name)
        for name, value in vars(module).items() if self.name in TOOK_A_SHELF else ():
            is_public = iscoroutinefunction(value) and not name.startswith("_")
            if is_public and value.__code__.co_varnames[:1] == ("memory",):
                vars(module)[name] = _taking_shelf(value)


class _Finder:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in MOVED and name not in TOOK_A_SHELF:
            return None
        spec = PathFinder.find_spec(name, path) or ModuleSpec(name, None)
        if (
            any(other.startswith(f"{name}.") for other in MOVED)
            and not spec.submodule_search_locations
        ):
            spec.submodule_search_locations = []
        spec.loader = _Loader(name, spec.origin or "")
        return spec


sys.meta_path.insert(0, _Finder())
