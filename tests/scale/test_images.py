"""What can be checked about the two images without Docker."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from deploy.services import ROOT

FETCH = "python -m store_config.encoders"
# The platform's base image, as a later release in which none of today's internals are left.
NEWER_SERVER = """
project = { name = "langgraph-api", version = "0.99.0" }
build-system = { requires = ["hatchling"], build-backend = "hatchling.build" }
tool.hatch.build.targets.wheel.bypass-selection = true
"""
LOAD = """
import importlib.util, json, pkgutil
from hafiz.providers.connect import connect
import hafiz.readers, store_config.bucket

assert not importlib.util.find_spec("pytest")
config = json.load(open("langgraph.json"))
paths = [config["auth"]["path"], config["http"]["app"], config["store"]["index"]["embed"]]
for path in paths + [graph["path"] for graph in config["graphs"].values()]:
    file, name = path.split(":")
    assert getattr(importlib.import_module(file[2:-3].replace("/", ".")), name)
for reader in pkgutil.walk_packages(hafiz.readers.__path__, "hafiz.readers."):
    importlib.import_module(reader.name)
for provider in ("openai", "azure_openai", "anthropic", "google_genai", "ollama"):
    connect(f"{provider}:gpt-5.6")
"""


@pytest.fixture(scope="module")
def platform(tmp_path_factory):
    path = tmp_path_factory.mktemp("image") / "Dockerfile"
    subprocess.run(
        [sys.executable, "-m", "langgraph_cli", "dockerfile", path], cwd=ROOT, check=True
    )
    return path.read_text(encoding="utf-8")


def arguments(dockerfile, instruction):
    lines = [line for line in dockerfile.splitlines() if line.startswith(f"{instruction} ")]
    return [shlex.split(line)[1:] for line in lines]


def test_the_platforms_settings_survive_quoting(platform):
    """The CLI does not escape an apostrophe in a graph's description."""
    env = dict(setting.split("=", 1) for [setting] in arguments(platform, "ENV"))
    declared = json.loads((ROOT / "langgraph.json").read_bytes())["graphs"]
    served = json.loads(env["LANGSERVE_GRAPHS"])
    assert {name: graph["description"] for name, graph in served.items()} == {
        name: graph["description"] for name, graph in declared.items()
    }
    assert json.loads(env["LANGGRAPH_WEBHOOKS"])["url"]["allowed_domains"]


def replay(dockerfile, root):
    """Follow a Dockerfile in an empty environment, with `root` standing for the image's `/`.

    Returns the working folder and the variables. Only the steps that install Python packages or
    fetch the models are run, and from this machine's caches.
    """
    subprocess.run(["uv", "venv", "--quiet", "--python", sys.executable, root / "venv"], check=True)
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    env |= {"VIRTUAL_ENV": str(root / "venv"), "PATH": f"{root}/venv/bin:{env['PATH']}"}
    (root / "api").mkdir()
    (root / "api/pyproject.toml").write_text(NEWER_SERVER)
    (root / "api/constraints.txt").write_text("langgraph-api==0.99.0")
    if "FROM langchain/langgraph-api" in dockerfile:
        dockerfile = f"RUN uv pip install {root}/api\n{dockerfile}"

    folder = root
    dockerfile = re.sub(r"(?<=[ \"=])/(?=api|app|deps|opt|tmp/fetch)", f"{root}/", dockerfile)
    for line in dockerfile.replace("\\\n", "").splitlines():
        instruction, _, rest = line.partition(" ")
        if instruction == "WORKDIR":
            (folder := Path(rest)).mkdir(parents=True, exist_ok=True)
        elif instruction == "ENV" and not rest.startswith("HF_HOME"):
            env.update(setting.split("=", 1) for setting in shlex.split(rest))
        elif instruction in ("COPY", "ADD"):
            *sources, target = shlex.split(rest)
            assert (folder / target).is_relative_to(root)
            (folder / target).mkdir(parents=True, exist_ok=True)
            if (ROOT / sources[0]).is_dir():  # Docker copies what is in a folder.
                sources = list((ROOT / sources[0]).glob("[!.]*"))
            subprocess.run(["cp", "-R", *sources, folder / target], cwd=ROOT, check=True)
        elif instruction == "RUN" and ("uv pip install" in rest or FETCH in rest):
            command = re.sub(r" --system| --no-cache-dir", "", rest)
            command, _, removed = command.partition(" && rm -rf ")
            subprocess.run(["sh", "-ec", command], cwd=folder, env=env, check=True)
            for path in (folder / name for name in removed.split()):
                if path.is_relative_to(root):  # What a step removes is not in the image.
                    shutil.rmtree(path, ignore_errors=True)
    return folder, env


@pytest.mark.parametrize("image", ["platform", "self-hosted"])
def test_an_image_has_all_that_the_docs_offer(platform, tmp_path, image):
    dockerfile = platform if image == "platform" else (ROOT / "deploy/Dockerfile").read_text()
    assert ["HF_HOME=/opt/models"] in arguments(dockerfile.partition(FETCH)[0], "ENV")
    assert "tesseract-ocr tesseract-ocr-ara tesseract-ocr-fas" in dockerfile
    folder, env = replay(dockerfile, tmp_path)
    keys = ("OPENAI", "AZURE_OPENAI", "ANTHROPIC", "GOOGLE")
    env |= {f"{provider}_API_KEY": "unused" for provider in keys}
    env |= {"AZURE_OPENAI_ENDPOINT": "http://127.0.0.1", "HAFIZ_AUTH_SECRET": "s" * 32}
    server = "import deploy.server" if image == "self-hosted" else ""
    subprocess.run(["python", "-c", LOAD + server], cwd=folder, env=env, check=True)


def test_secrets_stay_out_of_the_build():
    assert "**/.env" in (ROOT / ".dockerignore").read_text().splitlines()
