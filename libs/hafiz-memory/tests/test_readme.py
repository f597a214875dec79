"""The README's examples run, in order."""

import re
from itertools import repeat
from pathlib import Path

from langchain_core.language_models import GenericFakeChatModel


class Model(GenericFakeChatModel):
    def bind_tools(self, tools, **options):
        return self


def test_the_examples_run(capsys):
    readme = (Path(__file__).parents[1] / "README.md").read_text(encoding="utf-8")
    names = {"model": Model(messages=repeat("{}"))}
    for example in re.findall(r"```python\n(.*?)```", readme, re.DOTALL):
        exec(example, names)
    assert "sara 0 written, 0 calls failed" in capsys.readouterr().out
    assert "sesame" in names["memory"].recall("Am I allergic to sesame?").text
