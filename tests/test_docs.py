"""What the docs tell a reader to do works."""

import asyncio
import importlib
import json
import pkgutil
import re
import shutil

import httpx
import pytest
import uvicorn
from dotenv import dotenv_values
from langgraph.types import Command
from pydantic_settings import BaseSettings

import agent
import store_config
from agent import remembering
from agent.context import Context
from agent.memory.graphs import memory_graph
from agent.memory.middleware import Memory
from hafiz_memory import KINDS
from tests.support.docs import (
    assistant_with,
    blocks,
    copy_project,
    recipe,
    removals,
    run_in,
    sections,
)
from tests.support.features import has
from tests.support.graphs import attach, on
from tests.support.openai_mock import call, text_of
from tests.support.server import ROOT, Server, free_port


@pytest.mark.parametrize("page", ["extending.md", "migrations.md"])
def test_each_recipe_runs_by_itself(page):
    for heading in sections(page):
        for code in blocks(page, "python", heading):
            if "agent.review" not in code or has("agent/review"):
                exec(code, {"__name__": __name__})


async def test_adding_a_tool_a_middleware_a_field_and_records(store, openai):
    page = recipe("extending.md", "A tool", "A middleware", "A state field", "Records of your own")
    graph = assistant_with(
        store,
        tools=[page["open_ticket"], page["add_to_basket"]],
        middleware=[page["office_hours"], page["Topics"]()],
    )
    topics = [call("note_topic", topic=topic) for topic in ("sport", "shoes")]
    openai.script(
        [call("open_ticket", subject="Shoes"), call("add_to_basket", text="Tea"), *topics]
    )
    state = await graph.ainvoke({"messages": ["Go"]}, on("a"), context={"user_id": "sara"})
    assert state["topics"] == ["sport", "shoes"]
    assert "Opened 'Shoes' for sara." in text_of(openai.requests[-1], "tool")
    assert "The help desk is " in text_of(openai.requests[0], "user")
    openai.script(call("add_to_basket", text="Dates"))
    await graph.ainvoke({"messages": ["More"]}, on("b"), context={"user_id": "sara"})
    assert text_of(openai.requests[-1], "tool") == "Dates, Tea"

    checkpoints = [each async for each in graph.aget_state_history(on("b"))]
    assert f"one tool makes {len(checkpoints)}," in sections("extending.md")["Agent Chat UI"]


async def test_a_kind_of_memory_is_saved_recalled_listed_exported_and_forgotten(store, openai):
    goals = recipe("extending.md", "A kind of memory")["GOALS"]
    setup = Memory(caller=remembering.caller, kinds=[*KINDS, goals])
    graph, goal = assistant_with(store, middleware=[setup]), "I want to run a marathon"

    async def memory(action, **arguments):
        actions = attach(memory_graph(setup, Context), store)
        return (await actions.ainvoke({"action": action, **arguments}, on("m")))["memories"]

    async def prompt(thread):
        await graph.ainvoke({"messages": ["Hello"]}, on(thread), context={"learn": False})
        return text_of(openai.requests[-1])

    openai.script(call("save_goal", text=goal, quote=goal))
    await graph.ainvoke({"messages": [goal]}, on("a"))
    [saved] = await memory("list", kind="goal")
    assert f"[{saved['id']}] {goal}" in (await prompt("b")).partition(goals.heading)[2]
    assert ("goals", goal) in [(each["kind"], each["text"]) for each in await memory("export")]
    await memory("forget", id=saved["id"])
    assert "marathon" not in await prompt("c") + str(await memory("export"))


@pytest.mark.slow
async def test_tools_from_an_mcp_server_also_with_approval(store, openai):
    from mcp.server.mcpserver import MCPServer

    desk, port = MCPServer("desk"), free_port()

    @desk.tool()
    def open_ticket(subject: str) -> str:
        """Open a support ticket."""
        return f"The desk opened {subject}."

    page = recipe("extending.md", "Tools from an MCP server", "A tool that needs approval")
    tools = page["McpTools"](f"http://127.0.0.1:{port}/mcp")
    graph = assistant_with(store, middleware=[tools, page["approval"]])
    server = uvicorn.Server(uvicorn.Config(desk.streamable_http_app(), port=port, log_config=None))
    serving = asyncio.create_task(server.serve())
    try:
        while not (server.started or serving.done()):  # noqa: ASYNC110
            await asyncio.sleep(0.05)
        openai.script([call("open_ticket", subject="Shoes"), call("made_up")])
        assert (await graph.ainvoke({"messages": ["Go"]}, on("a")))["__interrupt__"]
        await graph.ainvoke(Command(resume={"decisions": [{"type": "approve"}]}), on("a"))
    finally:
        server.should_exit = True
        await serving
    offered = {tool["function"]["name"] for tool in openai.requests[0]["tools"]}
    assert {"open_ticket", "remember"} <= offered
    results = text_of(openai.requests[-1], "tool")
    assert ("The desk opened Shoes." in results, "not a valid tool" in results) == (True, True)


async def test_a_persona_and_a_tool_that_needs_approval(store, openai):
    page = recipe("extending.md", "The persona", "A tool", "A tool that needs approval")
    graph = assistant_with(
        store, tools=[page["open_ticket"]], middleware=[page["approval"]], prompt=page["PERSONA"]
    )
    openai.script(call("open_ticket", subject="Shoes"))
    paused = await graph.ainvoke({"messages": ["Go"]}, on("a"), context={"user_id": "sara"})
    assert paused["__interrupt__"][0].value["action_requests"][0]["name"] == "open_ticket"
    await graph.ainvoke(Command(resume={"decisions": [{"type": "approve"}]}), on("a"))
    assert "Opened 'Shoes' for sara." in text_of(openai.requests[-1], "tool")
    assert text_of(openai.requests[-1], "system").startswith("You are Noor")


@pytest.mark.slow
def test_following_the_recipes_breaks_no_test(tmp_path):
    project = copy_project(tmp_path)

    def edit(name, old, new):
        text = (project / name).read_text("utf-8")
        assert old in text
        (project / name).write_text(text.replace(old, new, 1), "utf-8")

    headings = ["A tool", "A middleware", "A tool that needs approval", "A state field"]
    headings += ["A kind of memory"]
    mine = [code for heading in headings for code in blocks("extending.md", "python", heading)]
    migrations, state = blocks("migrations.md", "python", "Add, rename or remove a field")
    (project / "agent/mine.py").write_text("\n".join([*mine, state]), "utf-8")
    with (project / "agent/migrations.py").open("a") as file:
        file.write(f"{migrations}\nASSISTANT_STATE.migrations += MIGRATIONS\n")
    for old, new in {
        "from agent.state import": "from agent import mine\nfrom agent.state import",
        "from agent.memory.": "from hafiz_memory import KINDS\nfrom agent.memory.",
        " = Memory(": " = Memory(kinds=[*KINDS, mine.GOALS],",
        " tools=[": " tools=[mine.open_ticket, ",
        "    ChooseModel(": "    mine.office_hours, mine.Topics(), ChooseModel(",
        "\n]\n": "\n    mine.approval,\n]\n",
        "state_schema=State": "state_schema=mine.NewState",
    }.items():
        edit("agent/graph.py", old, new)
    run_in(project, "lint-imports --no-cache", "pytest -q --tb=short")


@pytest.mark.slow
def test_a_route_acts_with_its_callers_rights(tmp_path, stand_in_env):
    shutil.copytree(ROOT / "hafiz", tmp_path / "hafiz")
    for name in ("agent", "store_config", "langgraph.json"):
        (tmp_path / name).symlink_to(ROOT / name)
    [code] = blocks("extending.md", "python", "An HTTP route")
    app = tmp_path / "hafiz/app.py"
    app.write_text(re.sub(r"(?m)^routes\b.*= \[", rf"{code}\n\g<0>route, ", app.read_text()))
    with Server(tmp_path, env=stand_in_env | {"HAFIZ_AUTH_SECRET": "s" * 32}) as server:
        al, bo = (server.cli("token", user).stdout.strip() for user in ("al", "bo"))
        server.cli("say", "Remember that I like tea", "--token", al)

        def get(token):
            headers = {"Authorization": f"Bearer {token}"}
            return httpx.get(f"{server.url}/my-facts", headers=headers, trust_env=False, timeout=60)

        assert (get(al).json(), get(bo).json(), get("x").status_code) == (["I like tea"], [], 401)


def test_env_example_has_every_setting_and_turns_nothing_on():
    for package in (agent, store_config):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            source = module.module_finder.find_spec(module.name).loader.get_source(module.name)
            if "(BaseSettings)" in source:
                importlib.import_module(module.name)
    names = {
        field.validation_alias or (kind.model_config["env_prefix"] + name).upper()
        for kind in BaseSettings.__subclasses__()
        if kind.__module__.startswith(("agent", "store_config"))
        for name, field in kind.model_fields.items()
    }
    example = ROOT / ".env.example"
    assert {"HAFIZ_MODEL", "HAFIZ_AUTH_SECRET", "HAFIZ_REQUIRE_REVIEW"} <= names
    assert names - set(re.findall(r"^# (\w+)=", example.read_text(), re.MULTILINE)) == set()
    assert dotenv_values(example) == {"LANGSMITH_TRACING": "false"}


def is_removed(feature):
    return not any((ROOT / feature.paths[0]).glob("*.py"))


def test_every_link_and_graph_in_the_docs_exists():
    gone = [ROOT / path for each in removals() for path in each.paths if is_removed(each)]
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for target in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text(encoding="utf-8")):
            path = (page.parent / target).resolve()
            assert path.exists() or any(map(path.is_relative_to, gone)), (
                f"{page.name} links to {target}"
            )
    architecture = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    for graph in json.loads((ROOT / "langgraph.json").read_bytes())["graphs"]:
        assert f"| `{graph}` |" in architecture
