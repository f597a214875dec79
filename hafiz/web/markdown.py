"""Markdown as a tree of plain values, from which the page builds elements.

No HTML is sent, so none is parsed in the browser, and a model's words cannot become a script.
"""

import re
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

Node = str | dict[str, Any]
"""Text, or an element: `tag`, `children`, and `href` or `start` where it has one."""

_LINK = re.compile(r"https?://|mailto:", re.IGNORECASE)
# Without references, "[1]: the handbook" stays text and never turns the mark [1] into a link.
_parser = MarkdownIt("js-default").disable("reference")


def tree(text: str) -> list[Node]:
    try:
        return _nodes(SyntaxTreeNode(_parser.parse(text)))
    except RecursionError:  # Emphasis nested hundreds deep must not keep a thread from opening.
        return [_element("p", text)]


def _nodes(node: SyntaxTreeNode) -> list[Node]:
    children = [each for child in node.children for each in _nodes(child)]
    match node.type:
        case "root" | "inline":
            return children
        case "text" | "text_special":
            return [node.content]
        case "softbreak" | "hardbreak":
            return [_element("br")]
        case "code_inline":
            return [_element("code", node.content)]
        case "fence" | "code_block":
            return [_element("pre", _element("code", node.content))]
        case "link" | "image":  # An image is only linked to: loading it would tell its host.
            href = str(node.attrs.get("href") or node.attrs.get("src") or "")
            linked = _element("a", *(children or [href])) | {"href": href}
            return [linked] if _LINK.match(href) else children
        case "ordered_list":
            return [_element("ol", *children) | {"start": node.attrs.get("start", 1)}]
    return [_element(node.tag, *children)]


def _element(tag: str, *children: Node) -> dict[str, Any]:
    return {"tag": tag, "children": list(children)}
