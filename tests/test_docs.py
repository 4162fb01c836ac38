"""Run the examples of each page, in order, in an empty folder.

A `python` block with a file name after the language is saved, and any other is run, as is each `sh` block.
Commands that install, download or take minutes are in `bash` blocks, which are left alone.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from support import ROOT, write

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
WITH_EXAMPLES = [
    "README.md",
    "docs/agents.md",
    "docs/collect.md",
    "docs/datasets.md",
    "docs/engine.md",
    "docs/ope.md",
    "docs/own-logs.md",
    "docs/protocol.md",
    "docs/running.md",
    "docs/sepsis.md",
    "docs/submitting.md",
]


@pytest.mark.parametrize("page", WITH_EXAMPLES)
def test_examples_run(page):
    shutil.copytree(ROOT / "submissions", "submissions")
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    ran = 0
    for block in MarkdownIt().parse((ROOT / page).read_text()):
        language, _, name = block.info.partition(" ")
        if name:
            write(name, block.content)
        elif command := {"sh": ["sh", "-ec"], "python": [sys.executable, "-c"]}.get(language):
            done = subprocess.run([*command, block.content], env=environment, capture_output=True, text=True)
            assert done.returncode == 0, f"{block.content}\n{done.stderr}"
            ran += 1
    assert ran


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
