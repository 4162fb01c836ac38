import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from support import ROOT, cli


def test_the_built_package_evaluates_outside_the_checkout_with_no_compiler(tmp_path):
    for name in ["offbench", "baselines"]:
        shutil.copytree(ROOT / name, f"source/{name}")
    for name in ["pyproject.toml", "README.md", "LICENSE"]:
        shutil.copy(ROOT / name, "source")
    pip = [sys.executable, "-m", "pip", "install", "--no-index", "--no-deps", "--no-build-isolation"]
    subprocess.run([*pip, "--target", "site", "./source"], check=True, capture_output=True)

    def contents(folder):
        return {path.relative_to(folder) for path in folder.rglob("*.*") if "__pycache__" not in path.parts}

    assert contents(Path("site/offbench")) == contents(Path("source/offbench"))
    shutil.rmtree("source")
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site"), "PATH": ""}
    code = "import offbench, offbench_baselines as b; print(offbench.__file__, b.__file__)"
    assert (
        subprocess.check_output([sys.executable, "-c", code], env=environment, text=True).count(str(tmp_path))
        == 2
    )
    [record] = json.loads(cli("evaluate", "cql", "--task", "toy/ood-v0", "--json", env=environment).stdout)
    assert record["score"]["normalized"] == 100


def test_help_imports_nothing_heavy():
    imported = cli("--help", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr.split()
    assert "typer" in imported
    assert not {"numpy", "torch", "gymnasium", "pandas", "pydantic", "matplotlib"} & set(imported)
