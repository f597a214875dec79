"""What the page sends to begin a turn, as the assistant's message and context."""

import uuid
from typing import Any

from pydantic import BaseModel, Field

from hafiz.requests import Problem
from hafiz.turns import Message, extras, text_of
from store_config.text import Language

# What models take as pictures. Any other, such as a scan in TIFF, is read as a file.
_IMAGES = ("image/png", "image/jpeg", "image/gif", "image/webp")


class File(BaseModel):
    name: str = Field(min_length=1, max_length=255)
    type: str = ""
    base64: str

    def block(self) -> dict[str, str]:
        kind = self.type or "application/octet-stream"
        if kind in _IMAGES:
            return {"type": "image", "base64": self.base64, "mime_type": kind}
        return {"type": "file", "base64": self.base64, "mime_type": kind, "filename": self.name}


class Question(BaseModel):
    text: str = ""
    files: list[File] = []
    private: bool = False
    seen: str | None = None
    """The version of the conversation that the page shows. None begins a new one."""
    withdraws: bool = False
    """The user has agreed to give up what waits for a decision."""
    replaces: str | None = None
    """The id of the question that is edited, or asked again."""
    timezone: str | None = None
    language: Language | None = None
    collection: str | None = None
    project: str | None = None
    """That of a new conversation. One that has begun stays where it is."""

    def message(self, replaced: Message | None) -> Message:
        """An edit keeps the files of the message that it replaces, and its privacy."""
        old = extras(replaced) if replaced else {}
        content = replaced["content"] if replaced else ""
        blocks = [each for each in content if isinstance(each, dict) and each["type"] != "text"]
        blocks += [each.block() for each in self.files]
        names = [*old.get("files", []), *(each.name for each in self.files)]
        if not self.text.strip() and not (blocks or old.get("attachments")):
            # The assistant would refuse too, but only after an edit had removed the later turns.
            raise Problem(400, "empty", "The message is empty.")
        text = [{"type": "text", "text": self.text}] if self.text.strip() else []
        kept = {"attachments": old["attachments"]} if "attachments" in old else {}
        private = self.private or old.get("private", False)
        is_repeat = replaced and text_of(replaced).strip() == self.text.strip()
        if is_repeat and private and not old.get("private"):  # Its episode exists already.
            raise Problem(409, "notPrivate", "This was not asked privately.")
        return {
            "type": "human",
            "id": self.replaces or str(uuid.uuid4()),
            "content": [*text, *blocks] if blocks else self.text,
            "additional_kwargs": {**kept, "files": names, "private": private},
        }

    def context(self, message: Message) -> dict[str, Any]:
        """Unless the page names a collection, a turn searches all that its user may read."""
        where = {"collection": self.collection} if self.collection else {"collections": ["*"]}
        local = {"timezone": self.timezone, "language": self.language}
        return {"learn": not extras(message)["private"], "project": self.project, **local, **where}
