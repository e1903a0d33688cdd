import shutil
import sys
from pathlib import Path

import pytest
from helpers import ROOT, command, write

pytestmark = pytest.mark.extra


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_both_magics(source, empty_cache):
    shutil.copytree(ROOT / "jitmagic", "project/jitmagic")
    shutil.copytree(ROOT / "editor/bundle", "project/editor/bundle")
    for name in "pyproject.toml", "README.md", ".gitignore":
        shutil.copy(ROOT / name, "project")
    if source == "wheel":
        command(sys.executable, "-m", "build", "--wheel", "project", "-o", "dist")
        requirement = next(Path("dist").glob("*.whl"))
    else:
        git = "git -c user.name=test -c user.email=test@example.invalid"
        command("sh", "-c", f"cd project && git init -q && git add . && {git} commit -qm test")
        requirement = f"git+{Path('project').absolute().as_uri()}"
    command(sys.executable, "-m", "venv", "env")
    command("env/bin/pip", "install", "--no-compile", requirement)
    shutil.rmtree("project")
    assert list(Path("env/share/jupyter/labextensions").glob("jitmagic-editor/static/remoteEntry*"))
    write("use.ipy", """
        %load_ext jitmagic
        get_ipython().run_cell_magic("cppjit", "-a -n six", "int six() { return 6; }")
        get_ipython().run_cell_magic("cythonjit", "", "def seven(): return 7")
        %jitmagic export six
        print(six() * seven(), __import__("jitmagic").__file__)
    """)  # fmt: skip
    assert f"42 {Path('env').absolute()}" in command("env/bin/ipython", "use.ipy").stdout
