"""A copy of the project, stripped as "Removing a feature" in docs/extending.md says."""

import json
import re
import shutil
import tomllib
from importlib.metadata import packages_distributions

import pytest

from tests.support.clients import api
from tests.support.docs import blocks, copy_project, removals, run_in
from tests.support.features import FEATURES, has
from tests.support.openai_mock import OpenAIMock, text_of
from tests.support.server import Server
from tests.support.stand_in import over_http


def remove(project, feature):
    for path in filter(lambda path: path.exists(), map(project.joinpath, feature.paths)):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    for word, name in feature.lines:
        lines = (project / name).read_text("utf-8").splitlines(keepends=True)
        kept = [line for line in lines if not re.search(rf"\b{word}\b", line)]
        (project / name).write_text("".join(kept), "utf-8")

    file = project / "langgraph.json"
    config = json.loads(file.read_bytes())
    graphs = config["graphs"].items()
    config["graphs"] = {n: g for n, g in graphs if (project / g["path"].split(":")[0]).exists()}
    file.write_text(json.dumps(config))

    file = project / "pyproject.toml"
    file.write_text(re.sub(rf' +# {feature.name}\n( +".*\n)+', "", file.read_text("utf-8")))


def dependencies(project):
    config = tomllib.loads((project / "pyproject.toml").read_text("utf-8"))
    listed = config["project"]["dependencies"] + config["dependency-groups"]["dev"]
    return {re.match(r"[\w-]+", each)[0] for each in listed}


def uninstall(project, packages):
    """Stand for it: a module at the project's root that cannot be imported hides each one."""
    for module, owners in packages_distributions().items():
        if packages & {each.lower().replace("_", "-") for each in owners}:
            (project / f"{module}.py").write_text('raise ModuleNotFoundError("It was removed.")\n')


def test_the_table_has_every_feature_with_its_tests():
    paths = {path for feature in removals() for path in feature.paths}
    for folder in FEATURES:
        assert {f"{folder}/", f"tests/{folder.split('/')[1]}/"} <= paths


@pytest.mark.slow
def test_what_remains_passes_its_checks_and_remembers(tmp_path):
    project = copy_project(tmp_path)
    before = dependencies(project)
    for feature in removals():
        remove(project, feature)
    run_in(project, "ruff check", "ruff format --check", "lint-imports --no-cache", "mypy")

    removed = before - dependencies(project)
    assert "playa-pdf" in removed or not has("hafiz/readers")
    uninstall(project, removed - {"markdown-it-py"})  # which rich still brings
    [commands] = blocks("extending.md", "sh", "Removing a feature")
    run_in(project, *commands.replace("uv run ", "").splitlines())

    with (
        OpenAIMock(over_http) as mock,
        Server(project, env=mock.env | {"PYTHONPATH": str(project)}) as server,
    ):
        for text in ("Remember that I am vegetarian", "What shall I cook?"):
            assert server.cli("say", text).stdout == "OK.\n"
        assert "I am vegetarian" in text_of(mock.requests[-1])
        assert "document" not in str(mock.requests[-1]["tools"])
        assert "Nothing waits" in server.cli("review").stdout
        assert "no samples" in server.cli("chat", "--samples").stderr
        assert "No model is configured" in asked_of_the_keyless_model(server)


def asked_of_the_keyless_model(server):
    body = {"assistant_id": "assistant", "input": {"messages": ["Hi"]}}
    body["context"] = {"model": "offline"}
    return api(server, None, "POST", "/runs/wait", json=body).text


@pytest.mark.slow
@pytest.mark.needs("hafiz/evaluation")
def test_memory_can_be_evaluated_without_documents(tmp_path):
    project = copy_project(tmp_path)
    for feature in removals():
        if feature.name != "Evaluation":
            remove(project, feature)
    run_in(project, "pytest -q tests/evaluation")

    def evaluate(*args):
        done = server.cli(*args, "--json")
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    with (
        OpenAIMock(over_http) as mock,
        Server(project, env=mock.env | {"PYTHONPATH": str(project)}) as server,
    ):
        recall = ("eval-memory", "examples/eval/conversation.json")
        assert evaluate(*recall, "--save", "first.json")["recall_at_10"] > 0
        assert evaluate(*recall, "--against", "first.json")["against"]["paired"] == 4
        held = evaluate("eval", "examples/conversations/history", "--limit", "1")
        assert (held["conversations"], held["failed"]) == (1, 0)
        assert "cannot ingest files" in server.cli("eval", "examples/eval").stderr
