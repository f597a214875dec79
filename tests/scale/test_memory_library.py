"""The memory library's own tests that need PostgreSQL or deepagents, with it installed alone."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from deploy.services import databases

LIBRARY = Path(__file__).parents[2] / "libs" / "hafiz-memory"


def test_the_library_passes_on_postgres_and_with_deepagents(tmp_path):
    python = tmp_path / "venv" / "bin" / "python"
    subprocess.run(["uv", "venv", "--python", sys.executable, tmp_path / "venv"], check=True)
    packages = [".", "--group", "dev", "--group", "integrations"]
    subprocess.run(["uv", "pip", "install", "--python", python, *packages], cwd=LIBRARY, check=True)
    pytest = [python.with_name("pytest"), "-v", "-p", "no:cacheprovider"]
    # Not under pytest's own folder, which the user `nobody` may not enter.
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        Path(name).chmod(0o755)
        with databases(Path(name)) as urls:
            done = subprocess.run(
                [*pytest, "-k", "test_stores or deepagents"],
                cwd=LIBRARY,
                env=os.environ | {"MEMORY_TEST_POSTGRES": urls["DATABASE_URL"]},
                capture_output=True,
                text=True,
            )
    assert done.returncode == 0, done.stdout
    assert "[async_postgres-async] PASSED" in done.stdout and "SKIPPED" not in done.stdout
