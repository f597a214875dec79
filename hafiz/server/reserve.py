"""Room to delete in. Even a deletion has to be written, which a full disk would prevent.

So while the disk is running low, a file in the data folder holds some space back. `extra` is what
a server needs beyond the usual amount: `langgraph dev` writes a new copy of each file.
"""

import shutil
from pathlib import Path

_NAME = "reserve"
_USUAL = 32_000_000
_RUNNING_LOW = 2_000_000_000


def keep(folder: Path, extra: int = 0) -> None:
    """Fill the file if the disk is running low and can spare it, and remove it once all is well."""
    file = folder / _NAME
    size, free = _size_and_free(folder, extra)
    missing = size - (file.stat().st_size if file.exists() else 0)
    if free > 2 * _RUNNING_LOW:
        file.unlink(missing_ok=True)
    elif missing > 0 and size + missing < free < _RUNNING_LOW:
        with file.open("ab") as held:
            held.write(bytes(missing))


def release(folder: Path, extra: int = 0) -> bool:
    """Give the space up if the disk is all but full. Returns whether it is."""
    size, free = _size_and_free(folder, extra)
    if free < size:
        (folder / _NAME).unlink(missing_ok=True)
    return free < size


def _size_and_free(folder: Path, extra: int) -> tuple[int, int]:
    disk = shutil.disk_usage(folder)
    return min(_USUAL, disk.total // 8) + extra, disk.free
