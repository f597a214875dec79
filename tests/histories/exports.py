"""Small exports, written here in the shapes that ChatGPT's and Claude's have."""

import io
import json
import zipfile

MARCH = 1709283600.25  # 2024-03-01, 09:00 UTC


def node(name, parent, role, *parts, at=None, kind="text", recipient="all", **metadata):
    content = {"content_type": kind, "parts": list(parts)}
    message = {"id": name, "author": {"role": role, "name": None}, "create_time": at}
    message |= {"content": content, "recipient": recipient, "metadata": metadata}
    return {"id": name, "parent": parent, "message": message}


def chatgpt(name, *nodes, current=None, created=MARCH):
    mapping = {each["id"]: each for each in nodes}
    mapping["root"] = {"id": "root", "parent": None, "message": None}
    conversation = {"title": None, "create_time": created, "conversation_id": name}
    return conversation | {"mapping": mapping, "current_node": current or nodes[-1]["id"]}


def talk(name, *texts, created=MARCH):
    """The user and ChatGPT in turn."""
    nodes = [
        node(f"m{n}", f"m{n - 1}" if n else "root", ("user", "assistant")[n % 2], text)
        for n, text in enumerate(texts)
    ]
    return chatgpt(name, *nodes, created=created)


def said(name, sender, text, minute=0, **fields):
    message = {"uuid": name, "sender": sender, "text": text, "attachments": [], "files": []}
    message |= {"created_at": f"2025-06-01T10:{minute:02}:00.000000Z"}
    return message | {"content": [{"type": "text", "text": text}]} | fields


def claude(name, *messages):
    created = "2025-06-01T10:00:00.000000Z"
    return {"uuid": name, "name": "", "created_at": created, "chat_messages": list(messages)}


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, value in files.items():
            archive.writestr(name, value if isinstance(value, bytes) else json.dumps(value))
    return buffer.getvalue()
