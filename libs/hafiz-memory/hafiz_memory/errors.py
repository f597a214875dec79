"""The errors that a caller is meant to read."""

from typing import NoReturn

import structlog
from langchain_core.tools import ToolException

log = structlog.get_logger("hafiz_memory")


class Refused(ValueError, ToolException):
    """A server shows a ValueError's text to its caller, and a tool shows a ToolException's."""


class NewerData(ValueError):
    """The data was written by a later release, so this one neither reads nor replaces it."""


def refuse(reason: str, message: str) -> NoReturn:
    """Log `reason`, which holds no text of the user's, and tell the caller `message`."""
    log.warning("refused", reason=reason)
    raise Refused(message.replace("\\u200c", "\u200c"))  # `!r` spells out Persian's half-space
