"""What a person is asked and what they answer, in the shapes of langchain's own middleware."""

import re
from typing import Any, Literal

from langgraph.types import interrupt
from pydantic import BaseModel, Field, ValidationError

from store_config.text import printable

_EXAMPLE = '{"decisions": [{"type": "approve"}]}'


class _Action(BaseModel):
    args: dict[str, Any]


class Decision(BaseModel):
    type: Literal["approve", "edit", "reject"]
    edited_action: _Action | None = None
    message: str | None = Field(default=None, max_length=2_000)

    @property
    def reason(self) -> str:
        """Why it was rejected, for the asker."""
        return printable(self.message or "").strip() if self.type == "reject" else ""

    def args(self, asked: dict[str, Any]) -> dict[str, Any]:
        """The arguments that were decided on: the edited ones, or else those asked for."""
        return self.edited_action.args if self.type == "edit" and self.edited_action else asked


class Response(BaseModel):
    """langchain's `HITLResponse`, for one action."""

    decisions: list[Decision] = Field(min_length=1, max_length=1)


def request(name: str, args: dict[str, Any], description: str) -> dict[str, Any]:
    """langchain's `HITLRequest`, which Agent Chat UI draws as a form."""
    return {
        "action_requests": [{"name": name, "args": args, "description": description}],
        "review_configs": [
            {"action_name": name, "allowed_decisions": ["approve", "edit", "reject"]}
        ],
    }


def described(lines: list[str]) -> str:
    """A request's description. It is drawn as Markdown, and a user's text must stay text."""
    return "\n\n".join(re.sub(r"[\\`*_\[\]<>#|]", r"\\\g<0>", line) for line in lines if line)


def pause(value: dict[str, Any]) -> Any:
    return interrupt(value, response_schema=Response.model_json_schema())


def decision_in(response: object) -> Decision:
    """Raises `ValueError`, in one line, if the response is not valid."""
    try:
        decision = Response.model_validate(response).decisions[0]
    except ValidationError as error:
        if error.errors()[0]["type"] == "string_too_long":
            raise ValueError("A reason may have at most 2,000 characters.") from error
        raise ValueError(f"Answer with {_EXAMPLE}, or with edit or reject.") from error
    if decision.type == "edit" and not decision.edited_action:
        raise ValueError("An edit needs the new arguments, in edited_action.args.")
    return decision
