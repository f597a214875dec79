"""The model that needs no key: rules and word lists that stand in for a chat model.

It gets the prompts and tools that a real model would, and tells its tasks apart by their prompts.
"""

import json

from langchain_core.messages import AIMessage, AnyMessage

from agent import prompts
from agent.offline import assistant, documents
from agent.offline.intents import intent_of
from store_config.settings import settings


async def reply(messages: list[AnyMessage], tools: list[str]) -> AIMessage | str:
    prompt, last = messages[0].text, messages[-1].text
    if task := documents.TASKS.get(prompt):
        return json.dumps(await task(json.loads(last)), ensure_ascii=False)
    if prompt.startswith(prompts.SUMMARY.partition("{")[0]):
        # Rules cannot summarise, so the end of the conversation stands for a summary.
        text = last.partition("<conversation>")[2].removesuffix("</conversation>")
        return "…" + text[-min(1000, settings().summarise_after_tokens // 2) :]
    if prompt.startswith("Confirm a change to memory"):
        # A change is authorised if the user's own message asks for one, as "Remember …" does.
        kind, _ = intent_of(json.loads(last)["user_wrote"][-1])
        return json.dumps({"authorised": kind not in ("question", "statement")})
    if tools or last.endswith("</notes>"):
        return await assistant.reply(messages, tools)
    return ""  # Other tasks, such as reflection, need a real model.
