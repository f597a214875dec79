"""Files and folders as Markdown documents. This runs on the client: the server sees only text."""

from hafiz.readers.base import Unreadable
from hafiz.readers.sources import Document, Skipped, find, read

__all__ = ["Document", "Skipped", "Unreadable", "find", "read"]
