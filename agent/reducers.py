"""Reducers for state fields that merge."""

from collections.abc import Callable, Sequence

Reducer = Callable[[Sequence[str] | None, Sequence[str] | None], list[str]]


def recent(limit: int) -> Reducer:
    """Keep the last `limit` distinct items, oldest first. An item seen again moves to the end."""

    def merge(left: Sequence[str] | None, right: Sequence[str] | None) -> list[str]:
        newest_first = dict.fromkeys(reversed([*(left or ()), *(right or ())]))
        return list(newest_first)[:limit][::-1]

    return merge
