"""What can be checked of the page without a browser."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from starlette.applications import Starlette
from starlette.testclient import TestClient

from hafiz.web.markdown import tree
from hafiz.web.routes import routes
from tests.web.support import STATIC, strings

TAGS = "p br a em strong s code pre hr ul ol li blockquote table thead tbody tr th td"


@pytest.mark.parametrize(("language", "foreign"), [("ar", "[پچژگکی]"), ("fa", "[يكة]")])
def test_every_string_is_translated_in_its_own_letters(language, foreign):
    english, translated = strings("en"), strings(language)
    assert translated.keys() == english.keys()
    for key, text in translated.items():
        assert re.search("[\u0621-\u06d3]", text), key
        assert not re.search(foreign, text), key
        assert {*re.findall(r"{\w+}", text)} == {*re.findall(r"{\w+}", english[key])}, key


def test_every_string_that_a_script_names_exists():
    scripts = "".join(file.read_text("utf-8") for file in STATIC.glob("scripts/*.js"))
    named = set(re.findall(r'\bt\("([\w.]+)"', scripts))
    assert len(named) > 80
    assert named <= strings("en").keys()


def test_the_page_needs_no_token_and_may_load_only_its_own_files():
    with TestClient(Starlette(routes=routes)) as client:
        page = client.get("/chat/")
        files = [client.get(path) for path in re.findall(r'(?:src|href)="(.*?)"', page.text)]
    assert str(page.url).endswith("/chat")
    for response in [page, *files]:
        policy = response.raise_for_status().headers["content-security-policy"]
        assert policy.startswith("default-src 'none'")
        assert set(re.findall(r" (\S+?)(?:;|$)", policy)) == {"'none'", "'self'", "'script'"}


PIECES = ["[", "]", "(", ")", "!", "<", ">", "\n", "\n\n", "- ", "1. ", "> ", "# ", "`", "```", "*"]
PIECES += ["|a|\n|:-|\n", "javascript:a", "https://a.b", "data:image/png;a", "//a.b", "script", "س"]


@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_any_markdown_gives_only_harmless_elements(text):
    pending = tree(text)
    while pending:
        if isinstance(node := pending.pop(), dict):
            assert node["tag"] in TAGS.split() or re.fullmatch("h[1-6]", node["tag"])
            assert node.keys() <= {"tag", "children", "href", "start"}
            assert node.get("href", "https://").startswith("https://")
            pending += node["children"]


def test_a_mark_is_never_taken_for_a_link_and_deep_nesting_loses_no_text():
    assert "[1]: https://a.b" in json.dumps(tree("See [1].\n\n[1]: https://a.b"))
    assert "deep" in json.dumps(tree("*a " * 2000 + "deep" + " b*" * 2000))
    assert "deep" in json.dumps(
        tree("".join(f"{'  ' * n}- a\n" for n in range(12)) + "  " * 12 + "- deep")
    )
