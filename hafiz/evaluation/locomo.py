"""Files in the format of LoCoMo (Maharana et al. 2024): long conversations with questions."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from hafiz.client import Failure
from hafiz.evaluation.rows import parse_json, read_text

CATEGORIES = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop"}
"""Category 5 is left out: its questions are traps, with no answer to recall."""

_FORMAT = (
    'It needs "conversation", whose sessions list turns with "speaker", "dia_id" and "text", and'
    ' "qa", a list of "question", "answer", "evidence" and a number as "category".'
)


@dataclass(frozen=True)
class Probe:
    """A question about a conversation, and the ids of the turns that answer it."""

    text: str
    answer: str
    category: str
    evidence: tuple[str, ...]


@dataclass(frozen=True)
class Conversation:
    """Turns as the `memory` graph imports them, and the questions that can be scored."""

    name: str
    turns: list[dict[str, str]]
    probes: list[Probe]
    unscored: int


def read_conversations(path: Path) -> list[Conversation]:
    """Read a list of LoCoMo samples, or a single one."""
    data = parse_json(read_text(path), path)
    conversations = []
    for number, sample in enumerate(data if isinstance(data, list) else [data], 1):
        where = f"{path}, conversation {number}"
        try:
            conversations.append(_conversation(sample, number, where))
        except KeyError as error:
            raise Failure(f"{where}: not in LoCoMo's format, {error} is missing.") from None
        except (TypeError, AttributeError, ValueError, OverflowError):
            raise Failure(f"{where}: not in LoCoMo's format. {_FORMAT}") from None
    if not any(conversation.probes for conversation in conversations):
        raise Failure(f"{path} has no question of categories 1 to 4 whose evidence turns exist.")
    return conversations


def _conversation(sample: dict[str, Any], number: int, where: str) -> Conversation:
    talk, turns = sample["conversation"], []
    sessions = [key for key in talk if re.fullmatch(r"session_\d+", key)]
    for session in sorted(sessions, key=lambda key: int(key.removeprefix("session_"))):
        at = _date(talk[f"{session}_date_time"], where)
        for turn in talk[session]:
            text = f"{turn['speaker'].strip()}: {turn['text'].strip()}"
            turns.append({"text": text, "at": at, "ref": str(turn["dia_id"]).strip()})
    refs = {turn["ref"] for turn in turns}
    probes = [_probe(qa) for qa in sample["qa"] if int(qa["category"]) in CATEGORIES]
    probes = [probe for probe in probes if probe.evidence and refs.issuperset(probe.evidence)]
    name = str(sample.get("sample_id", number))
    return Conversation(name, turns, probes, unscored=len(sample["qa"]) - len(probes))


def _probe(qa: dict[str, Any]) -> Probe:
    evidence = [qa["evidence"]] if isinstance(qa["evidence"], str) else qa["evidence"]
    refs = tuple(dict.fromkeys(str(ref).strip() for ref in evidence))
    return Probe(qa["question"].strip(), str(qa["answer"]), CATEGORIES[int(qa["category"])], refs)


def _date(text: str, where: str) -> str:
    for parse in (datetime.fromisoformat, lambda s: datetime.strptime(s, "%I:%M %p on %d %B, %Y")):
        try:
            moment = parse(text.strip())
        except ValueError:
            continue
        return moment.replace(tzinfo=moment.tzinfo or UTC).isoformat()
    raise Failure(f"{where}: write the date {text!r} as '1:56 pm on 8 May, 2023' or in ISO 8601.")
