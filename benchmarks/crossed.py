"""How much there is to read: the files of this project that a turn runs code in.

python -m benchmarks.crossed [--list]

A turn is counted with the keyless model, and with a provider's, for which a mock stands.
"""

import asyncio
import sys
import threading
from collections import Counter
from pathlib import Path
from types import FrameType
from unittest.mock import patch

from langgraph.store.memory import InMemoryStore

from agent.graph import graph
from agent.rag.ingest import graph as ingest
from store_config.embeddings import embeddings
from tests.support.openai_mock import OpenAIMock
from tests.support.stand_in import over_http

ROOT = Path(__file__).resolve().parents[1]
PACKAGES = tuple(str(ROOT / name) for name in ("agent", "hafiz", "store_config", "libs"))
DOCUMENT = {"source": "leave.md", "text": "Every employee gets 26 days of annual leave."}
TURNS = [
    ("Hello there", "openai:mock"),
    ("Hello there", "offline"),
    ("How many days of annual leave do I get?", "offline"),
]
called: set[str] = set()


def record(frame: FrameType, event: str, argument: object) -> None:
    if frame.f_code.co_filename.startswith(PACKAGES):
        called.add(frame.f_code.co_filename)


async def crossed(text: str, model: str) -> list[Path]:
    store = InMemoryStore(index={"embed": embeddings, "dims": 384, "fields": ["text"]})
    await ingest.copy({"store": store}).ainvoke({"documents": [DOCUMENT]})
    assistant = graph.copy({"store": store})
    for message in ("Remember that I like tea", text, text):  # only the last, warm turn counts
        called.clear()
        await assistant.ainvoke({"messages": [message]}, context={"model": model})
    return sorted(Path(name).relative_to(ROOT) for name in called)


if __name__ == "__main__":
    threading.setprofile(record)
    sys.setprofile(record)
    with OpenAIMock(over_http) as mock, patch.dict("os.environ", mock.env):
        for text, model in TURNS:
            files = asyncio.run(crossed(text, model))
            lines = sum(len((ROOT / each).read_text("utf-8").splitlines()) for each in files)
            packages = Counter(each.parts[0] for each in files)
            shares = ", ".join(f"{count} in {name}/" for name, count in packages.items())
            print(f"{text!r} with {model}: {len(files)} files of {lines:,} lines ({shares})")
            if "--list" in sys.argv:
                print(*(f"  {each}" for each in files), sep="\n")
