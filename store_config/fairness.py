"""Which due runs `hafiz serve` may start, so that one user's backlog holds up nobody else."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from store_config.auth.limits import limit_settings, user_of

Run = Mapping[str, Any]


def may_start(run: Run, running: Iterable[Run], due: Iterable[Run]) -> bool:
    """A user gets a few workers. One with a backlog gets just one while anyone else has work."""
    if not (user := _user(run)):
        return True
    share = limit_settings().max_running_runs
    at_work = Counter(map(_user, running))
    if not 0 < at_work[user] < share:
        return not at_work[user]
    waiting = Counter(_user(each) for each in due if each["status"] == "pending")
    return waiting[user] <= share or at_work.keys() | waiting.keys() == {user}


def _user(run: Run) -> str | None:
    return user_of(run["kwargs"]["config"]["configurable"])
