"""Room to delete in. SQLite writes to its log even to delete, which a full disk would prevent.

So while the disk is running low, a file holds some space back for that.
"""

import shutil

from hafiz.server import files

_NAME = "reserve"
_LARGEST = 32_000_000
_RUNNING_LOW = 2_000_000_000


def keep() -> None:
    """Make the file if the disk is running low and can spare it, and remove it once all is well."""
    file = files.path(_NAME)
    size, free = _size_and_free()
    if free > 2 * _RUNNING_LOW:
        file.unlink(missing_ok=True)
    elif 2 * size < free < _RUNNING_LOW and not file.exists():
        file.write_bytes(bytes(size))


def release() -> bool:
    """Give the space up if the disk is all but full. Returns whether it is."""
    size, free = _size_and_free()
    if free < size:
        files.path(_NAME).unlink(missing_ok=True)
    return free < size


def _size_and_free() -> tuple[int, int]:
    disk = shutil.disk_usage(files.path(_NAME).parent)
    return min(_LARGEST, disk.total // 8), disk.free
