"""What the assistant does with no model: four rules, applied to the prompt that a model would get.

1. "Remember …", "From now on …" and "Forget …" call the matching tool.
2. A question goes to the documents, if there are any.
3. Failing that, it is answered by quoting the recalled statements, newest first.
4. Anything else is acknowledged. Its episode is written anyway, so it can be recalled later.
"""

import re
import uuid

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from agent.conversation import this_turn
from agent.memory.prompts import Line, read_lines
from agent.search.stopwords import is_question
from store_config.text import language, words

_REQUESTS = {
    "remember": "remember that|remember|تذكر أن|تذكر|یادت باشد که|یادت باشه که|یادت باشد|یادت باشه"
    "|به خاطر بسپار که|به خاطر بسپار",
    "set_rule": "from now on|always|never|من الآن فصاعدا|من الآن|دائما|از این به بعد|همیشه",
    "forget": "forget that|forget about|forget|انس أن|انس|انسى|فراموش کن که|فراموش کن",
}
_PLEASE = "please|من فضلك|رجاء|لطفا"
_SAYS = {
    "noted": {"en": "Noted.", "ar": "حسنًا، سجّلت ذلك.", "fa": "باشد، یادداشت کردم."},
    "forgot": {"en": "Forgotten.", "ar": "نسيت ذلك.", "fa": "فراموش کردم."},
    "told": {"en": "You told me:", "ar": "قلتَ لي:", "fa": "به من گفته‌اید:"},
    "unknown": {"en": "I don't know.", "ar": "لا أعرف.", "fa": "نمی‌دانم."},
    "offline": {
        "en": "(I am offline, so I can only quote. Set OPENAI_API_KEY or HAFIZ_MODEL in .env "
        "to connect a model.)",
        "ar": "(أعمل دون نموذج (offline) وأكتفي بالاقتباس. لتوصيل نموذج اضبط OPENAI_API_KEY "
        "أو HAFIZ_MODEL في ملف ‎.env)",
        "fa": "(بدون مدل (offline) کار می‌کنم و فقط نقل‌قول می‌کنم. برای اتصال مدل، "
        "OPENAI_API_KEY یا HAFIZ_MODEL را در ‎.env تنظیم کنید.)",
    },
}


async def reply(messages: list[BaseMessage], tools: list[str]) -> AIMessage | str:
    asked, *since = this_turn(messages)
    text = asked.text.strip()
    says = {name: phrases[language(text)] for name, phrases in _SAYS.items()}
    recalled = [line for line in read_lines(messages[0].text) if not is_question(line.text)]
    result = next((m for m in since if isinstance(m, ToolMessage)), None)
    tool, rest = _request(text)

    if result is None and tool in tools:
        if tool != "forget":
            return _call(tool, text=rest if tool == "remember" else text, quote=text)
        if named := [line for line in recalled if line.is_about(rest)]:
            return _call(tool, id=named[0].id)
    if result is None and is_question(text) and "search_documents" in tools:
        return _call("search_documents", question=text)

    answer: str
    if result and result.status == "error":
        answer = result.text
    elif is_question(text):
        answer = _answer(text, result, recalled, says)
    elif tool == "forget":
        answer = says["forgot" if result else "unknown"]
    else:
        answer = says["noted"]
    first = not any(isinstance(message, AIMessage) and message.text for message in messages)
    return f"{answer}\n\n{says['offline']}" if first else answer


def _answer(
    question: str, documents: ToolMessage | None, recalled: list[Line], says: dict[str, str]
) -> str:
    parts: list[str] = []
    if documents and (documents.artifact or {}).get("status") == "answered":
        parts.append(documents.text)
        recalled = [line for line in recalled if line.is_about(question)]
    if recalled:
        newest_first = sorted(recalled[:3], key=lambda line: line.at, reverse=True)
        quotes = [f"- «{line.text}» ({line.at[:10]})" for line in newest_first]
        parts.append("\n".join([says["told"], *quotes]))
    return "\n\n".join(parts) or (documents.text if documents else says["unknown"])


def _request(text: str) -> tuple[str | None, str]:
    """The tool that the message's opening words ask for, and the rest of the message."""
    if not is_question(text):
        text = _after(_PLEASE, text) or text
        for tool, openings in _REQUESTS.items():
            if rest := _after(openings, text):
                return tool, rest
    return None, text


def _after(openings: str, text: str) -> str | None:
    for opening in openings.split("|"):
        *first, rest = re.split(r"[\s:,،]+", text, maxsplit=len(opening.split()))
        if words(" ".join(first)) == words(opening):
            return rest
    return None


def _call(tool: str, **arguments: str) -> AIMessage:
    return AIMessage("", tool_calls=[{"name": tool, "args": arguments, "id": uuid.uuid4().hex}])
