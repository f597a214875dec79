"""Files to Markdown by other converters: each one's text, and markitdown's CPU seconds."""

import json
import shutil
import subprocess
import sys
import time
from contextlib import suppress

from docling.document_converter import DocumentConverter
from markitdown import MarkItDown

request, markitdown, docling = json.load(sys.stdin), MarkItDown(), DocumentConverter()


def with_docling(path: str) -> str:
    """Its light back ends only. PDFs and pictures need its models, and PyTorch."""
    light = not path.endswith((".pdf", ".png"))
    return docling.convert(path).document.export_to_markdown() if light else ""


def with_pandoc(path: str) -> str:
    if not path.endswith((".docx", ".html", ".md", ".csv")):
        return ""
    command = ["pandoc", path, "--to=gfm", "--wrap=none"]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def seconds(path: str) -> float:
    start = time.process_time()
    markitdown.convert(path)
    return time.process_time() - start


converters = {"markitdown": lambda path: markitdown.convert(path).markdown, "docling": with_docling}
converters |= {"pandoc": with_pandoc} if shutil.which("pandoc") else {}
texts = {name: dict.fromkeys(request["read"], "") for name in converters}
for name, convert in converters.items():
    for path in request["read"]:
        with suppress(Exception):  # a file that it refuses scores nothing
            texts[name][path] = convert(path)
times = {path: min(seconds(path) for _ in range(request["runs"])) for path in request["time"]}
print(json.dumps({"texts": texts, "seconds": times}))
