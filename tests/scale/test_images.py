"""What can be checked about the two images without Docker."""

import json
import shlex
import shutil
import subprocess
import sys

import pytest

from deploy.services import ROOT

FETCH = "python -m store_config.encoders"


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
    assert json.loads(env["LANGGRAPH_AUTH"])["disable_studio_auth"]


@pytest.mark.parametrize("image", ["platform", "self-hosted"])
def test_the_models_can_be_fetched_with_what_is_copied_by_then(platform, tmp_path, image):
    dockerfile = platform if image == "platform" else (ROOT / "deploy/Dockerfile").read_text()
    before, _ = dockerfile.split(FETCH)
    assert ["HF_HOME=/opt/models"] in arguments(before, "ENV")
    for *sources, _ in arguments(before, "COPY"):
        for source in map(ROOT.joinpath, sources):
            (shutil.copytree if source.is_dir() else shutil.copy)(source, tmp_path / source.name)
    # The checkout is importable here, but not there.
    alone = "import sys, runpy; sys.modules.update(agent=None, hafiz=None); "
    fetch = "runpy.run_module('store_config.encoders', run_name='__main__')"
    assert (tmp_path / "store_config").is_dir()
    subprocess.run([sys.executable, "-c", alone + fetch], cwd=tmp_path, check=True)


def test_secrets_stay_out_of_the_build():
    assert "**/.env" in (ROOT / ".dockerignore").read_text().splitlines()
