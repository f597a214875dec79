"""mem0 on its default local Qdrant, storing turns verbatim (`infer=False`): no model is called."""

import json
import os
import sys
import time
from tempfile import TemporaryDirectory
from typing import Any


def measure(request: dict[str, Any], conversation: dict[str, Any], folder: str) -> dict[str, Any]:
    os.environ |= {"MEM0_TELEMETRY": "False", "MEM0_DIR": folder}  # read on import
    from mem0 import Memory

    store = {"path": f"{folder}/qdrant", "embedding_model_dims": request["dims"], "on_disk": True}
    memory = Memory.from_config(
        {
            "embedder": {"provider": "huggingface", "config": {"model": request["embedder"]}},
            "vector_store": {"provider": "qdrant", "config": store},
            "llm": {"provider": "openai", "config": {"api_key": "unused"}},
            "history_db_path": f"{folder}/history.db",
        }
    )
    memory.embedding_model.embed("warm up")
    start = time.perf_counter()
    for turn in conversation["turns"]:
        memory.add(turn["text"], user_id="user", metadata={"ref": turn["ref"]}, infer=False)
    importing, searches, found = time.perf_counter() - start, [], []
    for question in conversation["questions"]:
        start = time.perf_counter()
        hits = memory.search(question, filters={"user_id": "user"}, top_k=10)["results"]
        searches.append(time.perf_counter() - start)
        found.append([hit["metadata"]["ref"] for hit in hits])
    memory.vector_store.client.close()
    return {"importing": importing, "searches": searches, "found": found}


request, results = json.load(sys.stdin), []
for conversation in request["conversations"]:
    with TemporaryDirectory() as folder:
        results.append(measure(request, conversation, folder))
print(json.dumps(results))
