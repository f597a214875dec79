"""Each door can be deleted from a copy of the project, as docs/clients.md describes."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from tests.support.server import ROOT

DOORS = {"web": "/chat", "openai": "/v1/models", "admin": "/admin/data-dir"}
LOAD = "import hafiz.cli, hafiz.app as a; print(a.__file__, *(r.path for r in a.routes), sep='\\n')"


@pytest.mark.slow
@pytest.mark.parametrize("door", DOORS)
def test_the_other_doors_and_the_command_line_still_load(tmp_path, door):
    package = shutil.copytree(ROOT / "hafiz", tmp_path / "hafiz")
    shutil.rmtree(package / door)
    (package / f"cli/{door}.py").unlink(missing_ok=True)
    app = package / "app.py"
    app.write_text(re.sub(rf"from hafiz\.{door}\..*\n|\*{door},?", "", app.read_text()))

    env = os.environ | {"PYTHONPATH": str(tmp_path)}
    loaded = subprocess.check_output([sys.executable, "-c", LOAD], cwd=tmp_path, env=env, text=True)

    file, *paths = loaded.splitlines()
    assert app.samefile(file)
    assert {name for name, path in DOORS.items() if path in paths} == DOORS.keys() - {door}
    assert not [f for f in package.rglob("*.py") if f"from hafiz.{door}" in f.read_text("utf-8")]
