"""The settings that the docs show must mean the same to python-dotenv and to Docker."""

import io
import re

from dotenv import dotenv_values

from store_config.settings import Settings
from tests.support.server import ROOT

PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*/README.md")]


def shown():
    """Each setting in .env.example, or in a block of the docs that holds nothing but settings."""
    texts = [(ROOT / ".env.example").read_text("utf-8")]
    for page in PAGES:
        for kind, block in re.findall(r"(?ms)^```(\w*)\n(.*?)^```", page.read_text("utf-8")):
            has_command = re.search(r"(?m)^(?!#|[A-Z_]+=|$)|\buv run\b", block)
            if kind == "dotenv" or not has_command:
                texts.append(block)
    return re.findall(r"(?m)^(?:# )?([A-Z][A-Z0-9_]+)=(.*)$", "\n".join(texts))


def test_docker_reads_every_shown_setting_as_dotenv_does(monkeypatch):
    assert ("HAFIZ_STRUCTURED_OUTPUT", "true") in shown()
    for name, value in shown():  # `docker run --env-file` takes all that follows the `=`.
        assert dotenv_values(stream=io.StringIO(f"{name}={value}")) == {name: value}
        with monkeypatch.context() as patch:
            patch.setenv(name, value)
            Settings()
