import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

import offbench
from offbench.board import markdown
from offbench.errors import StaleError
from support import ROOT, cli, write

STORED = json.loads((ROOT / "tests/stored/record-1.json").read_text())


def add(agent, value, seed=0, attempt=1, **fields):
    key = f"{agent}-{attempt}-{seed}"
    score = {"return": value, "normalized": value, "discounted_return": 20, "episodes": 1, "returns": [value]}
    record = STORED | {"agent": agent, "seed": seed, "attempt": attempt, "key": key, "score": score}
    if value is None:
        record |= {"status": "failed", "score": None, "error": "boom"}
    return write(f"results/{key}.json", json.dumps(record | fields))


def rows():
    lines = offbench.leaderboard("results", "pages").splitlines()
    cells = [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines if line.startswith("| ")]
    return [row for row in cells if "Score" not in row]


def test_rows_rank_by_the_mean_of_the_latest_attempt():
    add("peeker", 99), add("peeker", 10, attempt=2)
    add("steady", 40), add("steady", 60, seed=1), add("tied", 50)
    assert [row[:9] for row in rows()] == [
        ["1", "steady", "50.0 ± 14.1", "50.00", "20.00", "19.88", "-0.12", "2", "1"],
        ["1", "tied", "50.0", "50.00", "20.00", "19.88", "-0.12", "1", "1"],
        ["3", "peeker", "10.0", "10.00", "20.00", "19.88", "-0.12", "1", "2"],
    ]


def test_what_is_not_comparable_is_shown_and_not_ranked():
    add("flaky", 100), add("flaky", None, seed=1)
    add("gappy", 100, seed=3)
    add("open", 100, isolation="process")
    add("short", 100, development=True, steps=5)
    assert [row[:3] for row in rows()] == [
        ["flaky", "1 of 2 seeds failed", "–"],
        ["gappy", "seeds are missing", "100.0"],
        ["open", "not sealed", "100.0"],
        ["short", "development run of 5 steps", "100.0"],
    ]


def test_check_fails_on_a_stale_or_edited_page():
    add("one", 1)
    page = offbench.leaderboard("results", "pages")
    assert offbench.leaderboard("results", "pages", check=True) == page
    write("pages/README.md", page.replace("1.00", "9.00"))
    assert cli("leaderboard", "--results", "results", "--out", "pages", "--check").returncode == 1
    offbench.leaderboard("results", "pages")
    add("two", 2)
    with pytest.raises(StaleError):
        offbench.leaderboard("results", "pages", check=True)


def test_someones_own_readme_is_not_overwritten():
    add("one", 1)
    with pytest.raises(offbench.InputError, match="is not a leaderboard"):
        offbench.leaderboard("results", write("README.md", "mine").parent)
    assert Path("README.md").read_text() == "mine"


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"score": STORED["score"] | {"return": 101}}, "disagrees with its episode returns"),
        ({"score": STORED["score"] | {"normalized": float("nan")}}, "score.normalized"),
        ({"score": None}, "failed record has an error and no score"),
        ({"schema_version": 99}, "upgrade offbench"),
    ],
)
def test_a_faulty_record_is_named(fields, message):
    add("one", 1, **fields)
    with pytest.raises(offbench.InputError, match=rf"one-1-0\.json.*{message}"):
        rows()


def test_what_an_agent_wrote_in_its_checkpoints_is_no_record():
    add("one", 1)
    write("results/.runs/x/work/forged.json", add("forged", 100).read_text())
    Path("results/forged-1-0.json").unlink()
    assert [row[1] for row in rows()] == ["one"]


@given(st.text(alphabet="ab1 _*`~|\\[]()<>&;#!:/.-", min_size=1).map(str.strip))
def test_a_name_renders_as_itself(name):
    tokens = MarkdownIt("gfm-like", {"linkify": False}).parse(
        markdown.table(["x"], [[markdown.text(name)]], [])
    )
    _, cell = (token.children for token in tokens if token.type == "inline")
    assert {token.type for token in cell} <= {"text"}
    assert "".join(token.content for token in cell) == name
