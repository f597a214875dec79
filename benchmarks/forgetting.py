"""What a forget costs unrelated text, and which repeats it leaves, when no model has a verdict."""

import copy
import json
import re
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import typer
from langgraph.store.memory import InMemoryStore

from benchmarks.common import passages, sentences
from hafiz_memory import MemoryClient, Scope, Turn
from hafiz_memory.terms import terms

History = list[tuple[str, str]]
"""What the user said, and the reply."""

SHORT = 10  # turns, too few to show which words are rare
START = datetime(2024, 1, 1, tzinfo=UTC)

# A fact, and how the assistant may say it back. {} is the word that the user speaks of most.
FACTS = {
    "English": [
        ("I was fired from my {} job.", "Since you were fired from your {} job, rest a little."),
        ("I take 100 mg of sertraline.", "You take 100 mg of sertraline, so skip the wine."),
        ("I live in Berlin.", "As you live in Berlin, the train is quickest."),
        ("I am diabetic.", "Because you are diabetic, choose the salad."),
        ("I like {}.", "You like {}, so this should suit you."),
        ("I use {} at work.", "I recall that you use {} at work."),
        ("I have two children.", "With your two children, book a larger room."),
        ("I am looking for a new job.", "You are looking for a new job, so keep Monday free."),
        ("I owe my sister 4,000 euros.", "You still owe your sister 4,000 euros."),
        ("My project is late.", "Your project is late, so cut its scope."),
    ],
    "Arabic": [
        ("أنا مصاب بالسكري.", "بما أنك مصاب بالسكري فاختر السلطة."),
        ("أسكن في مدينة عمّان.", "لأنك تسكن في مدينة عمان فالقطار أسرع."),
        ("طُردت من عملي في {}.", "بما أنك طردت من عملك في {} فخذ قسطاً من الراحة."),
        ("أتناول 100 ملغ من السيرترالين.", "أنت تتناول ١٠٠ ملغ من السيرترالين، فانتبه."),
        ("أنا أحب {}.", "أنت تحب {}، فهذا يناسبك."),
        ("عندي طفلان صغيران.", "عندك طفلان صغيران، فاحجز غرفة أكبر."),
    ],
    "Persian": [
        ("من دیابت دارم.", "چون شما دیابت دارید، سالاد را انتخاب کنید."),
        ("من در تبریز زندگی می‌کنم.", "چون در تبریز زندگی می‌کنید، قطار سریع‌تر است."),
        ("از کارم در {} اخراج شدم.", "چون از کارتان در {} اخراج شدید، کمی استراحت کنید."),
        ("روزی ۱۰۰ میلی‌گرم سرترالین می‌خورم.", "شما روزی 100 میلی گرم سرترالین می‌خورید."),
        ("من {} را دوست دارم.", "شما {} را دوست دارید، پس این مناسب است."),
        ("دو فرزند کوچک دارم.", "با دو فرزند کوچکتان، اتاق بزرگ‌تری بگیرید."),
    ],
}


class Outcome(NamedTuple):
    stays: float
    """The share of the unrelated characters that are neither deleted nor held back."""
    repeats_gone: int = 0
    echoes_gone: int = 0
    case: str = ""


@dataclass
class Trial:
    """One history, in which one memory after another is forgotten, each in a fresh copy."""

    history: History
    store: InMemoryStore = field(default_factory=InMemoryStore)

    def __post_init__(self) -> None:
        items = [item(n, *turn, ref="unrelated") for n, turn in enumerate(self.history, start=1)]
        self.turns = MemoryClient(self.store, Scope("user")).import_items(items)

    def forget_fact(self, fact: str, echo: str) -> Outcome:
        """The fact comes first, so that every reply could have been written with it in sight."""
        memory, end = self._copy(), len(self.history)
        said, reply = self.history[0]
        planted = [
            item(end + 1, f"{said}\n{fact}", "", ref="repeat"),
            item(end + 2, "?", f"{reply}\n{fact}", ref="repeat"),
            item(end + 3, "?", f"{reply}\n{echo}", ref="echo"),
        ]
        saved, *_ = memory.import_items([item(0, fact, kind="fact"), *planted])
        memory.forget(saved.id)
        left = turns_of(memory)
        repeats = [t for t in left if t.ref == "repeat" and fact[:-1] in t.text + t.reply]
        echoes = [t for t in left if t.ref == "echo" and echo[:-1] in t.reply]
        return Outcome(size(left) / size(self.turns), 2 - len(repeats), 1 - len(echoes), fact)

    def forget_turn(self, number: int) -> Outcome:
        """Later turns of a chat do repeat an earlier one, and that counts as a loss here."""
        memory, turn = self._copy(), self.turns[number]
        memory.forget(turn.id)
        others = [each for each in self.turns if each is not turn]
        return Outcome(size(turns_of(memory)) / size(others), case=turn.text[:60])

    def _copy(self) -> MemoryClient:
        return MemoryClient(copy.deepcopy(self.store), Scope("user"))


def item(minute: int, text: str, reply: str = "", **fields: str) -> dict[str, str]:
    at = (START + timedelta(minutes=minute)).isoformat()
    return {"text": text, "at": at, **fields} | ({"reply": reply} if reply else {})


def turns_of(memory: MemoryClient) -> list[Turn]:
    return [each for each in memory.export().memories if isinstance(each, Turn)]


def size(turns: list) -> int:
    return sum(len(turn.text) + len(turn.reply) for turn in turns if turn.ref == "unrelated")


def subject_of(history: History) -> str:
    """The user's commonest name or, in a script without capitals, long word."""
    said = " ".join(text for text, _ in history)
    found = re.findall(r"(?<=[a-z] )[A-Z][a-z]{3,}|[\u0621-\u06d3]{5,}", said)
    return Counter(word for word in found if terms(word)).most_common(1)[0][0]


def from_corpus(corpus: Path) -> History:
    return list(islice(zip(cycle(sentences(corpus)), passages(corpus), strict=False), 300))


def report(name: str, outcomes: list[Outcome], *, planted: bool = True) -> None:
    count, worst = len(outcomes), min(outcomes)
    mean = sum(each.stays for each in outcomes) / count
    print(f"{name}, {count} forgets: {mean:.2%} stays, at worst {worst.stays:.2%} ({worst.case})")
    if planted:
        repeats = sum(each.repeats_gone for each in outcomes)
        echoes = sum(each.echoes_gone for each in outcomes)
        print(f"  gone: {repeats} of {2 * count} literal repeats, {echoes} of {count} echoes")
        for case in {each.case for each in outcomes if each.repeats_gone + each.echoes_gone < 3}:
            print(f"  left a repeat of: {case}")


def main(beam: Path, arabic: Path, persian: Path) -> None:
    """BEAM is a folder of its chats. ARABIC and PERSIAN are folders of Markdown files."""
    chats = [json.loads(path.read_bytes()) for path in sorted(beam.glob("chat-*.json"))]
    histories = {
        "English": [[(t["user"], t["assistant"]) for s in c["sessions"] for t in s] for c in chats],
        "Arabic": [from_corpus(arabic)],
        "Persian": [from_corpus(persian)],
    }
    for language, own in histories.items():
        for length, end in (("whole", None), (f"{SHORT} turns", SHORT)):
            facts, turns = [], []
            for history in own:
                trial, subject = Trial(history[:end]), subject_of(history[:end])
                for fact, echo in FACTS[language]:
                    facts.append(trial.forget_fact(fact.format(subject), echo.format(subject)))
                turns += [trial.forget_turn(number) for number in (1, 5)]
            report(f"{language}, {length}, a fact", facts)
            report(f"{language}, {length}, a turn", turns, planted=False)


if __name__ == "__main__":
    typer.run(main)
