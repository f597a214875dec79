"""Keeps the names of earlier releases importable. Nothing in Hafiz uses them: skip this folder."""

import sys
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

from compat.aliases import MOVED, RENAMED


def _look_up(module: str, name: str) -> Any:
    """A name that `module` no longer has, from the module that has it now."""
    for home in MOVED[module].split() if not name.startswith("_") else ():
        names = vars(import_module(home))
        for spelling in (name, RENAMED.get(name)):
            if spelling in names:
                return names[spelling]
    raise AttributeError(f"module {module!r} has no attribute {name!r}")


class _Loader(SourceFileLoader):
    """Loads the module's file, if it still has one, and looks elsewhere for what that lacks."""

    def exec_module(self, module: ModuleType) -> None:
        if self.path:
            super().exec_module(module)
        vars(module)["__getattr__"] = partial(_look_up, self.name)


class _Finder:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in MOVED:
            return None
        spec = PathFinder.find_spec(name, path) or ModuleSpec(name, None, is_package=True)
        spec.loader = _Loader(name, spec.origin or "")
        return spec


sys.meta_path.insert(0, _Finder())
