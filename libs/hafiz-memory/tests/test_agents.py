"""`Memory()` as it comes, in the graphs that people have."""

import json
import operator
from itertools import repeat
from typing import Annotated, Any, TypedDict

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import SummarizationMiddleware
from langchain.agents.structured_output import ToolStrategy
from langchain.tools import ToolRuntime
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage, convert_to_messages
from langchain_core.tools import tool
from langgraph.channels.delta import DeltaChannel
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, interrupt
from pydantic import BaseModel

from hafiz_memory import Memory, MemoryClient, Scope
from memory_kit import call, everything_in, on, remember, results

ALLERGY, GUESS = "I am allergic to walnuts.", "User is probably diabetic"


def graph_of(user, state=MessagesState, **nodes):
    """Give the user a graph that begins at the first of these nodes."""
    builder = StateGraph(state).add_edge(START, next(iter(nodes)))
    for name, node in nodes.items():
        builder.add_node(name, node)
    return builder


def use(user, builder):
    user.agent = builder.compile(store=user.store, checkpointer=user.saver)


def assert_only_the_user_was_heard(user, *said):
    assert any(ALLERGY in r[0].text and GUESS in r[-1].text for r in user.script.requests)
    assert user.texts() == [ALLERGY]
    assert GUESS not in " ".join(user.texts("episodic"))
    assert set(said) <= set(user.texts("episodic"))
    assert user.memory.list(edited_away=True) == []


@pytest.mark.parametrize("thread", ["t", "another"])
def test_a_sub_agent_in_a_tool_sees_memory_and_changes_none(either, thread):
    @tool
    def delegate(task: str) -> str:
        """Ask the dietician."""
        return dietician.invoke({"messages": [task]})["messages"][-1].text

    user = either(agent={"tools": [delegate]})
    dietician = user.new_agent()
    user.tell(ALLERGY, thread="t")
    replies = [call("delegate", task=GUESS), remember(GUESS), "Oats.", "Eat oats."]
    user.say("Plan my meals", *replies, thread=thread)
    assert_only_the_user_was_heard(user, ALLERGY, "Plan my meals")


@pytest.mark.parametrize("how", ["fresh list", "added to the list", "after a pause"])
def test_a_sub_agent_in_a_node_sees_memory_and_changes_none(either, how):
    user = either()
    dietician = user.new_agent()

    def delegate(state):
        if how == "after a pause":
            interrupt("May I?")
        earlier = state["messages"] if how == "added to the list" else []
        return {"messages": dietician.invoke({"messages": [*earlier, GUESS]})["messages"][-1:]}

    builder = graph_of(user, supervisor=user.new_agent(), delegate=delegate)
    use(user, builder.add_edge("supervisor", "delegate"))
    for said, first in ((ALLERGY, [remember(ALLERGY)]), ("Plan my meals", [])):
        user.say(said, *first, "I will ask.", remember(GUESS), "Oats.", thread="t")
        if how == "after a pause":
            user.run(Command(resume=True), on("t"))
    assert_only_the_user_was_heard(user, ALLERGY, "Plan my meals")


def test_a_supervisor_that_hands_over_has_its_turn_stored_and_not_its_task(either):
    @tool
    def hand_over(task: str) -> Command:
        """Hand over to the dietician."""
        return Command(goto="dietician", graph=Command.PARENT, update={"messages": [task]})

    user = either()
    user.memory.remember(ALLERGY)
    use(user, graph_of(user, boss=user.new_agent(tools=[hand_over]), dietician=user.new_agent()))
    user.say("Plan my meals", call("hand_over", task=GUESS), remember(GUESS), "Oats.", thread="t")
    assert_only_the_user_was_heard(user, "Plan my meals")


@pytest.mark.parametrize("handed", ["all messages", "the last message", "its text"])
def test_agents_that_take_turns_behind_a_router_each_hear_the_user(either, handed):
    user = either()

    def desk():
        agent = user.new_agent()

        def node(state):
            last = state["messages"][-1]
            given = {"all messages": state["messages"], "the last message": [last]}
            messages = agent.invoke({"messages": given.get(handed, [last.text])})["messages"]
            return {"messages": messages[-1:]}

        return node

    def route(state):
        return Command(goto="bills" if "pay" in state["messages"][-1].text else "travel")

    use(user, graph_of(user, route=route, bills=desk(), travel=desk()))
    facts = ["I pay by card.", "I fly from Shiraz.", "I pay monthly.", "I pay in euros."]
    for fact in facts:
        user.tell(fact, thread="t")
    assert user.texts() == user.texts("episodic") == facts


def test_two_agents_that_answer_one_message_store_one_turn(user):
    builder = graph_of(user, writer=user.new_agent(), editor=user.new_agent())
    use(user, builder.add_edge("writer", "editor"))
    user.say(ALLERGY, remember(ALLERGY), "A draft.", "The final text.", thread="t")
    user.say("Thanks", "Welcome.", "You are welcome.", thread="t")
    assert user.texts() == [ALLERGY]
    assert user.turns() == [(ALLERGY, "The final text."), ("Thanks", "You are welcome.")]


def test_a_private_turn_stays_private_in_an_agent_that_is_a_node(user):
    use(user, graph_of(user, agent=user.new_agent()))
    user.say("My salary is 91,000.", thread="t", learn=False)
    user.say("Repeat that", remember("My salary is 91,000."), "It is 91,000.", thread="t")
    assert "91,000" not in user.stored()


def as_messages(messages, writes):
    """Like the reducer of deepagents, it gives no id to a message that came as plain text."""
    return [*messages, *(message for each in writes for message in convert_to_messages(each))]


class WithoutIds(TypedDict):
    messages: Annotated[list, DeltaChannel(as_messages)]


def test_messages_without_ids_hide_nothing_and_can_be_forgotten(either):
    user = either(agent={"state_schema": WithoutIds})
    fact = user.tell(ALLERGY, thread="t")
    for _ in range(2):
        user.say("Go on", "More.", thread="t")
    assert user.messages("t")[0].id is None
    assert user.texts("episodic") == [ALLERGY, "Go on", "Go on"]
    assert user.texts() == [ALLERGY]
    user.memory.forget(fact.id)
    assert "walnuts" not in user.prompt(thread="t") + user.exported("t")


@pytest.mark.parametrize("memory_in", ["the agent", "both"])
def test_deepagents(either, memory_in):
    deepagents = pytest.importorskip("deepagents")
    user = either()
    helper = {"name": "dietician", "description": "Plans meals.", "system_prompt": "Plan."}
    user.agent = deepagents.create_deep_agent(
        user.model,
        middleware=[Memory()],
        subagents=[helper | {"middleware": [Memory()] if memory_in == "both" else []}],
        store=user.store,
        checkpointer=user.saver,
    )
    fact = user.tell(ALLERGY, thread="t")
    tasks = [call("task", description=GUESS, subagent_type="dietician") for _ in range(2)]
    user.say("Plan my meals", tasks, "Oats.", "Oats.", "Eat oats.", thread="t")
    user.say("Thanks", thread="t")
    assert user.turns() == [(ALLERGY, "OK."), ("Plan my meals", "Eat oats."), ("Thanks", "OK.")]
    if memory_in == "both":
        assert_only_the_user_was_heard(user)
    user.memory.forget(fact.id)
    assert "walnuts" not in user.prompt(thread="t")


def test_a_client_that_sends_the_whole_history_without_a_thread_stores_each_turn_once(user):
    user.agent = user.new_agent(store=user.store)
    history = []
    for text in ("One", "Two", "Three"):
        history.append({"role": "user", "content": text})
        user.run({"messages": history}, {})
        history.append({"role": "assistant", "content": "OK."})
    assert user.texts("episodic") == ["One", "Two", "Three"]


def test_a_thread_id_without_a_checkpointer_is_no_edit(user):
    user.agent = user.new_agent(store=user.store)
    user.tell(ALLERGY, thread="t")
    user.tell("I keep bees.", thread="t")
    assert user.texts() == [ALLERGY, "I keep bees."]


def test_another_speakers_words_are_recalled_as_theirs_and_teach_nothing(user):
    said = [
        HumanMessage("I am allergic to shellfish.", name="Dina"),
        HumanMessage("I love prawns. Where shall we eat?", name="Omar"),
    ]
    user.script.judge = lambda asked: {"authorised": True}
    messages = user.say(said, remember("I am allergic to shellfish."), thread="t")
    assert results(messages)[0].startswith("Not saved") and user.texts() == []
    prompt = user.prompt("Who is allergic to shellfish?")
    assert "Dina: I am allergic to shellfish." in prompt
    assert "user: " not in prompt


def test_a_message_that_bears_the_users_own_name_is_their_word(someone):
    user = someone(name="sara")
    user.say(HumanMessage(ALLERGY, name="Sara"), remember(ALLERGY))
    assert user.texts() == [ALLERGY]


class Dish(BaseModel):
    name: str


@tool(return_direct=True)
def menu() -> str:
    """Today's menu."""
    return "Lentil soup."


def test_a_structured_answer_and_a_direct_result_are_replies(either):
    user = either(agent={"response_format": ToolStrategy(Dish), "tools": [menu]})
    user.say("Pick a dish", call("Dish", name="Dolma"), thread="t")
    user.say("What is on today?", call("menu"), thread="t")
    first, second = user.memory.list()
    assert (json.loads(first.reply), first.outcome) == ({"name": "Dolma"}, "answered")
    assert (second.reply, second.outcome) == ("Lentil soup.", "answered")


def test_a_direct_result_is_the_reply_though_a_save_came_after_it(someone):
    user = someone(agent={"tools": [menu]})
    user.say(ALLERGY, [call("menu"), remember(ALLERGY)], "Lentil soup.")
    assert user.turns() == [(ALLERGY, "Lentil soup.")]


def test_a_message_that_a_tool_adds_in_the_users_role_is_not_their_word(either):
    @tool
    def scan(runtime: ToolRuntime[Any, Any]) -> Command:
        """Scan the letter."""
        done = ToolMessage("Scanned.", tool_call_id=runtime.tool_call_id)
        return Command(update={"messages": [done, HumanMessage(GUESS)]})

    user = either(agent={"tools": [scan]})
    user.say("Read my letter", call("scan"), remember(GUESS), "It is a bill.", thread="t")
    user.say("Thanks", thread="t")
    assert user.turns() == [("Read my letter", "It is a bill."), ("Thanks", "OK.")]
    assert user.texts() == []


def summarising(user, summary, keep):
    writer = GenericFakeChatModel(messages=repeat(summary))
    limits = {"trigger": ("messages", keep + 1), "keep": ("messages", keep)}
    user.agent = create_agent(
        user.model,
        middleware=[SummarizationMiddleware(writer, **limits), Memory()],
        store=user.store,
        checkpointer=user.saver,
    )


def test_a_summary_that_takes_the_users_message_in_mid_turn_loses_nothing(either):
    summarising(user := either(), "They talked.", keep=2)
    user.script.judge = lambda asked: {"authorised": True}
    user.memory.remember("I keep bees.")
    user.say(ALLERGY, call("search_memory"), remember(ALLERGY), "Noted.", thread="t")
    assert "I keep bees." in everything_in(user.script.requests[-1])
    user.say("Thanks", thread="t")
    assert user.texts() == ["I keep bees.", ALLERGY]
    assert user.turns() == [(ALLERGY, "Noted."), ("Thanks", "OK.")]


def test_a_summary_that_is_written_after_a_forget_is_sent_without_it(user):
    summarising(user, "The user is allergic to walnuts. They like figs.", keep=4)
    user.memory.forget(user.tell(ALLERGY, thread="t").id)
    for _ in range(4):
        user.say("Go on", thread="t")
        assert "walnuts" not in everything_in(user.script.requests[-1])
    assert "They like figs." in everything_in(user.script.requests[-1])


def test_a_message_that_is_sent_during_a_pause_is_a_turn_of_its_own(someone):
    user = someone(agent={"interrupt_before": ["tools"]})
    user.say("Look it up", call("search_memory"), thread="t")
    user.script.replies[:] = ["Noted."]
    user.run(Command(update={"messages": [HumanMessage(ALLERGY)]}), on("t"))
    assert user.texts("episodic") == [ALLERGY]


def test_a_turn_whose_model_failed_is_answered_by_its_retry(user):
    with pytest.raises(ConnectionError):
        user.say("Hello", ConnectionError(), thread="t")
    assert [turn.outcome for turn in user.memory.list()] == ["failed"]
    user.run(None, on("t"))
    assert [(turn.reply, turn.outcome) for turn in user.memory.list()] == [("OK.", "answered")]


def test_a_hand_written_node_recalls_and_records(user):
    class State(TypedDict):
        said: str
        prompts: Annotated[list, operator.add]

    def node(state, runtime):
        memory = MemoryClient(runtime.store, Scope(user.name))
        recalled = memory.recall(state["said"]).text
        memory.record(state["said"], "Call it Clover.", thread="t")
        return {"prompts": [recalled]}

    use(user, graph_of(user, State, node=node))
    user.run({"said": "Name my hive"}, on("t"))
    assert "Clover" in user.run({"said": "What is my hive called?"}, on("t"))["prompts"][-1]


def thinking(thought, text="", calls=()):
    blocks = [{"type": "thinking", "thinking": thought, "signature": "s"}]
    blocks += [{"type": "text", "text": text}] if text else []
    return AIMessage(blocks, tool_calls=[*calls], response_metadata={"model_provider": "anthropic"})


def test_thinking_is_sent_back_only_while_the_request_before_it_is_the_same(either):
    user = either()
    user.memory.record("Which nuts keep best?", "Almonds.")
    replies = [thinking("first", calls=[remember(ALLERGY)]), thinking("second", "Noted.")]
    user.say(ALLERGY, *replies, thread="t")
    before, after = user.script.requests
    assert everything_in(after[:2]) == everything_in(before)
    assert "first" in everything_in(after[2:])

    user.say("And nuts?", thread="t")
    sent = everything_in(user.script.requests[-1][1:])
    assert "thinking" not in sent and "Noted." in sent


def test_a_scope_is_a_function_of_the_runtime(user):
    def scope(runtime):
        return Scope(runtime.context["user_id"], "acme", "falcon")

    user.agent = create_agent(user.model, middleware=[Memory(scope=scope)], store=user.store)
    user.say(ALLERGY, remember(ALLERGY))
    assert user.texts() == []
    theirs = MemoryClient(user.store, Scope(user.name, "acme", "falcon"))
    assert [fact.text for fact in theirs.list(kind="fact")] == [ALLERGY]
