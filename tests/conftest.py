"""How the tests are run. The fixtures that they share are in tests/support/fixtures.py."""

import gc
import os
import re
import sys

import pytest

# Even where PYTHONDONTWRITEBYTECODE is set, as in many containers. Without the cache, each worker
# compiles the project and every test on every run.
sys.dont_write_bytecode = False

# Whatever the developer has configured, tests reach no real model and send no traces.
PROVIDERS = ("OPENAI_", "AZURE_OPENAI_", "ANTHROPIC_", "GOOGLE_", "GEMINI_", "OLLAMA_")
for name in list(os.environ):
    if name.startswith(("HAFIZ_", "LANGSMITH_", "LANGCHAIN_", *PROVIDERS)):
        del os.environ[name]
os.environ |= {
    "LANGSMITH_TRACING": "false",
    "LANGGRAPH_CLI_NO_ANALYTICS": "1",
    "LANGGRAPH_NO_VERSION_CHECK": "true",
}


def is_quick_suite(config):
    """Whether this run is of all the quick tests, and of no others."""
    chosen = config.args_source is pytest.Config.ArgsSource.ARGS or config.option.keyword
    return not chosen and config.option.markexpr == "not slow and not real_model"


def pytest_xdist_auto_num_workers(config):
    """The quick suite gets a worker for each core, up to four, as each loads the encoders.

    Other runs get none: a few tests are done sooner without, and the slow ones share servers.
    """
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores, 4) if cores > 1 and is_quick_suite(config) else 0


def pytest_configure(config):
    if config.option.numprocesses:
        return  # This process only directs the workers, which would wait for its imports.
    gc.disable()  # Importing makes many objects and little garbage.
    for plugin in ("fixtures", "shared_servers"):
        config.pluginmanager.import_plugin(f"tests.support.{plugin}")


def pytest_collection_finish():
    gc.freeze()  # Later collections need not look at what was imported.
    gc.set_threshold(20_000)
    gc.enable()


def pytest_ignore_collect(collection_path, config):
    """The quick suite does not import a file in which every test is slow."""
    if is_quick_suite(config) and collection_path.match("test_*.py"):
        source = collection_path.read_text("utf-8")
        if re.search(r"^pytestmark = \[?pytest\.mark\.slow\b", source, re.MULTILINE):
            return True
    return None
