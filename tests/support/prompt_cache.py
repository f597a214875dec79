"""What the providers' prompt caches would read and write, by their documented rules.

A prompt is a list of blocks, and a token is four bytes of a block's JSON. Nothing expires.
"""

import hashlib
import json
from dataclasses import dataclass
from itertools import accumulate

MINIMUM = 1024
"""A shorter prefix is not cached. Claude's is 512 to 4,096 tokens, by model."""


@dataclass
class Usage:
    total: int
    read: int
    written: int


def unmarked(value):
    """The value without its cache marks, which are not part of the cached text."""
    if isinstance(value, dict):
        marks = ("cache_control", "prompt_cache_breakpoint")
        return {key: unmarked(item) for key, item in value.items() if key not in marks}
    return list(map(unmarked, value)) if isinstance(value, list) else value


def _use(cache, scope, blocks, *, lookups, writes):
    """Read the longest cached prefix that ends at a lookup, and cache those that end at a write."""
    texts = [json.dumps(unmarked(b), ensure_ascii=False, sort_keys=True).encode() for b in blocks]
    sizes = list(accumulate(len(text) // 4 for text in texts))
    start = json.dumps(scope).encode()
    _, *keys = accumulate(
        texts, lambda key, text: hashlib.sha256(key + text).digest(), initial=start
    )
    read = max((sizes[n] for n in lookups if keys[n] in cache), default=0)
    writes = [n for n in writes if sizes[n] >= MINIMUM]
    cache.update(keys[n] for n in writes)
    return Usage(sizes[-1], read, max([read, *(sizes[n] for n in writes)]) - read)


def _parts(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def claude(cache, request):
    """Up to four marks. Each writes, and looks back over 20 blocks for an earlier write."""
    blocks = [*request.get("tools", []), *_parts(request.get("system", []))]
    blocks += [b | {"role": m["role"]} for m in request["messages"] for b in _parts(m["content"])]
    marks = [n for n, block in enumerate(blocks) if "cache_control" in block]
    marks += [len(blocks) - 1] if "cache_control" in request else []
    assert len(marks) <= 4, "A maximum of 4 blocks with cache_control may be provided"
    assert all(blocks[n].get("type") != "thinking" for n in marks), "thinking takes no mark"
    lookups = [n for mark in marks for n in range(max(0, mark - 19), mark + 1)]
    return _use(cache, request["model"], blocks, lookups=lookups, writes=marks)


def openai(cache, request):
    """From gpt-5.6, a prefix is found only where this request has a breakpoint.

    In implicit mode, the latest message that is not the model's has one, and the 20 before it are
    looked at too.
    """
    blocks, endings = list(request.get("tools", [])), []
    for item in request["input"]:
        field = "output" if item.get("type") == "function_call_output" else "content"
        if item.get("role") == "assistant" or field not in item:
            assert unmarked(item) == item, "Only input blocks take prompt_cache_breakpoint"
            blocks.append(item)
            continue
        rest = {key: value for key, value in item.items() if key != field}
        blocks += [rest | part | {"type": "input"} for part in _parts(item[field])]
        endings.append(len(blocks) - 1)
    marks = [n for n, block in enumerate(blocks) if "prompt_cache_breakpoint" in block]
    lookups, writes = marks[:2] + marks[-50:], marks[-4:]
    if request.get("prompt_cache_options", {}).get("mode") != "explicit":
        lookups, writes = lookups + endings[:1] + endings[-21:], marks[-3:] + endings[-1:]
    scope = [request["model"], request.get("prompt_cache_key"), request.get("text")]
    return _use(cache, scope, blocks, lookups=lookups, writes=writes)
