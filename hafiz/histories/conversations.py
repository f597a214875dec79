"""A conversation as ChatGPT and Claude keep it: a tree of messages, of which one path is shown."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, ValidationError

from hafiz.histories.history import History, Json, LeftOut, sendable

Moment = Annotated[datetime, AfterValidator(lambda at: at if at.tzinfo else at.replace(tzinfo=UTC))]
"""Given in ISO 8601, or as seconds or milliseconds since 1970."""

FILES = "images, recordings and attached files, of which only a mention is kept"
STEPS = "steps of reasoning, tool calls and their results"
_UNKNOWN_TIME = datetime.fromtimestamp(0, UTC)


@dataclass
class Message:
    id: str
    parent: str | None
    role: Literal["user", "assistant"] | None = None
    """None for what neither side said, such as the root or a system prompt."""
    at: datetime | None = None
    pieces: list[str] = field(default_factory=list)
    outside: bool = False
    """Whether it brought in text that is not the user's: a tool's result, or a file."""
    left_out: LeftOut = field(default_factory=Counter)

    @property
    def text(self) -> str:
        return "\n\n".join(filter(None, map(sendable, self.pieces)))

    def mention(self, what: str) -> None:
        self.pieces.append(f"[{what}]")
        self.left_out[FILES] += 1
        self.outside = True


@dataclass
class Conversation:
    id: str
    created: datetime | None
    messages: list[Message]
    last: str | None
    """The message at which the path that was shown ends, if the export says so."""
    instructions: str = ""
    """What the user had set for all their conversations."""

    @property
    def began(self) -> datetime:
        times = (each.at for each in self.messages if each.at)
        return self.created or min(times, default=_UNKNOWN_TIME)

    def path(self) -> list[Message]:
        """From the root to the last message or, if that is not named, to the newest leaf."""
        by_id, parents = {m.id: m for m in self.messages}, {m.parent for m in self.messages}
        leaves = [each for each in reversed(self.messages) if each.id not in parents]
        newest = max(leaves, key=lambda leaf: leaf.at or _UNKNOWN_TIME, default=None)
        path, message = list[Message](), by_id.get(self.last or "", newest)
        while message:
            path.append(by_id.pop(message.id))  # so that a loop in a damaged file ends
            message = by_id.get(message.parent or "")
        return path[::-1]

    def turns(self, left_out: LeftOut) -> list[Json]:
        """Each message of the user's on the path, with all that the assistant said to it."""
        path, turns, at, is_outside = self.path(), list[Json](), self.began, False
        spoken = sum(bool(m.text) for m in self.messages) - sum(bool(m.text) for m in path)
        left_out["messages that were edited away or generated again"] += spoken
        for message in path:
            left_out.update(message.left_out)
            is_outside = is_outside or message.outside  # Any later reply may repeat it.
            if not (text := message.text):
                left_out["empty messages"] += bool(message.role and not message.left_out)
                continue
            if message.role == "user" or not turns:
                at = max(message.at or at, at) if turns else message.at or at
                turn = {"text": "[no message]", "reply": "", "ref": message.id, "thread": self.id}
                turns.append(turn | ({"at": at.isoformat()} if at != _UNKNOWN_TIME else {}))
            if message.role == "user":
                turns[-1]["text"] = text
            else:
                reply = f"{turns[-1]['reply']}\n\n{text}".lstrip()
                turns[-1] |= {"reply": reply, "outside": is_outside}
        left_out["empty conversations"] += not turns
        return turns


def read_or_note(
    reader: Callable[[Json], Conversation], record: Json, history: History
) -> list[Conversation]:
    """The conversation, or none if it is damaged: that is no reason to refuse the others."""
    try:
        return [reader(record)]
    except ValidationError as error:
        problem, title = error.errors()[0], record.get("title") or record.get("name") or ""
        where = ".".join(map(str, problem["loc"]))
        history.notes.append(f'Cannot read the conversation "{title}": {where}: {problem["msg"]}.')
        history.left_out["conversations that cannot be read"] += 1
        return []
