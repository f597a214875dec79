"""A typed profile, which the assistant fills and code reads."""

import json
from datetime import date
from typing import Annotated, Literal

import pytest
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from hafiz_memory import Memory, MemoryClient, Refused, Scope
from tests.memory.support import YES
from tests.support.openai_mock import call, text_of


class Traveller(BaseModel):
    model_config = ConfigDict(frozen=True, strict=True)

    seat: Literal["aisle", "window"] | None = None
    airport: str | None = Field(None, alias="homeAirport")
    bags: int = Field(0, le=3)
    hold_bags: int = 0
    born: date | None = None
    diets: list[str] = []
    member: Annotated[str, AfterValidator(lambda number: f"M-{number}")] = ""

    @model_validator(mode="after")
    def _no_more_in_the_hold(self):
        if self.hold_bags > self.bags:
            raise ValueError("that is more than all their bags")
        return self


@pytest.fixture
def model(openai):
    return ChatOpenAI(model="mock")


@pytest.fixture
def client(store, model):
    return MemoryClient(store, Scope("sara"), profile=Traveller, model=model)


@pytest.fixture
def say(store, openai, model):
    """Sends a message that the model answers with these calls, and returns their results."""
    agent = create_agent(
        model, middleware=[Memory(profile=Traveller)], store=store, checkpointer=InMemorySaver()
    )

    def say(text, *calls, thread=None, **config):
        openai.script(*calls, "OK.")
        config |= {"thread_id": thread or text, "user_id": "sara"}
        agent.invoke({"messages": [text]}, {"configurable": config})
        return text_of(openai.requests[-1], "tool")

    return say


@pytest.fixture
def tell(say):
    def tell(field, value, **options):
        text = f"For {field}, note {value}"
        return say(text, call("set_profile", field=field, value=value, quote=text), **options)

    return tell


@pytest.mark.parametrize(
    ("field", "given", "read"),
    [
        ("seat", "aisle", "aisle"),
        ("airport", "مهرآباد", "مهرآباد"),
        ("airport", "123", "123"),
        ("bags", 2, 2),
        ("born", "1990-05-01", date(1990, 5, 1)),
        ("diets", ["vegan", "halal"], ["vegan", "halal"]),
        ("member", "7", "M-7"),
    ],
)
def test_a_field_is_read_back_in_its_type(tell, client, field, given, read):
    assert client.profile(Traveller) == Traveller()
    assert "Saved" in tell(field, given)
    assert getattr(client.profile(Traveller), field) == read


def test_a_field_has_a_quote_a_history_and_forgetting(tell, say, client, openai):
    for n, airport in enumerate(("Shiraz", "Tabriz", "Shiraz")):
        tell("airport", airport, thread=str(n))
    [fact] = client.list(kind="fact")
    assert (fact.text, fact.source.quote) == ("airport: Shiraz", "For airport, note Shiraz")
    first, second, _ = client.history(fact.id)
    assert (first.text, second.text) == ("airport: Shiraz", "airport: Tabriz")
    client.rollback(second.revision)
    assert client.profile(Traveller).airport == "Tabriz"
    client.forget(fact.id)
    assert client.profile(Traveller).airport is None
    say("Hello again", thread="1")
    assert "Tabriz" not in json.dumps(openai.requests[-1])


def test_a_field_can_be_cleared(tell, client):
    tell("airport", "Shiraz")
    tell("airport", None)
    assert client.profile(Traveller).airport is None


def test_the_model_is_told_why_a_value_is_not_saved(tell, say, client, openai):
    assert "'aisle' or 'window'" in tell("seat", "cockpit")
    assert "less than or equal to 3" in tell("bags", 9)
    assert "more than all their bags" in tell("hold_bags", 1)
    assert "one of seat, airport" in tell("shoe", "41")
    assert "quote" in say("Hi", call("set_profile", field="bags", value="1", quote="One bag"))
    assert "homeAirport" not in json.dumps(openai.requests[-1])
    assert client.list(kind="fact") == []


def test_fields_that_depend_on_each_other_are_read_in_any_order(tell, client):
    for field, value in [("bags", 2), ("hold_bags", 1), ("bags", 3)]:
        tell(field, value)
    assert client.profile(Traveller) == Traveller(bags=3, hold_bags=1)


def test_an_edit_is_a_new_value_and_is_checked(tell, client):
    tell("seat", "aisle")
    [fact] = client.list(kind="fact")
    with pytest.raises(Refused, match="'aisle' or 'window'"):
        client.edit(fact.revision, "By the pilot")
    assert client.edit(fact.revision, "window").text == "seat: window"
    assert client.profile(Traveller).seat == "window"


def test_a_sentence_never_becomes_a_fields_value(tell, say, client, openai):
    tell("airport", "Shiraz", thread="a")
    [fact], moved = client.list(kind="fact"), "I moved to Yazd"
    replacing = {"text": moved, "quote": moved, "replaces": fact.revision}
    assert "Use set_profile" in say(moved, call("remember", **replacing), thread="b")
    first, second = client.list(kind="episodic")

    again = replacing | {"turn": first.id, "quote": first.text, "text": "I fly from Shiraz"}
    openai.script(json.dumps({"facts": [again]}))
    client.reflect("a")
    assert client.profile(Traveller).airport == "Shiraz"
    openai.script(json.dumps({"facts": [replacing | {"turn": second.id}]}), YES)
    client.reflect("b")
    assert client.profile(Traveller).airport is None


def test_a_projects_value_holds_only_there(tell, client, store):
    tell("seat", "aisle")
    tell("bags", 1)
    tell("seat", "window", project="work")
    at_work = MemoryClient(store, Scope("sara", project="work")).profile(Traveller)
    assert (at_work.seat, at_work.bags, client.profile(Traveller).seat) == ("window", 1, "aisle")


def test_a_value_that_the_model_no_longer_allows_has_its_default(tell, client):
    class Later(BaseModel):
        seat: Literal["window"] = "window"
        bags: int = 0

    tell("seat", "aisle")
    tell("bags", 2)
    assert client.profile(Later) == Later(bags=2)


def test_a_field_needs_a_default():
    class Strict(BaseModel):
        seat: str

    with pytest.raises(ValueError, match=r"Strict\.seat needs a default"):
        Memory(profile=Strict)
