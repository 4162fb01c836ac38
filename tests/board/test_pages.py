import csv
import re
import shutil
import subprocess
from itertools import combinations, product
from pathlib import Path
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

import offbench
from entries import STORED, add
from offbench import registry
from offbench.board import plots, tables
from offbench.errors import StaleError
from support import ROOT, cli, write, write_agent

CORE = [task.id for task in registry.suites()["core"]]


def table(name, *columns, results="results", out="pages"):
    offbench.leaderboard(results, out)
    with Path(f"{out}/tables/{name}.csv").open() as file:
        return [[row.get(column, "") for column in columns] for row in csv.DictReader(file)]


def pages():
    return {path: path.read_bytes() for path in Path("pages").rglob("*.*")}


def test_rows_rank_by_the_latest_attempt_and_a_doubtful_difference_is_a_tie():
    add("peeker", [99, 99, 99]), add("peeker", [10, 11, 12], attempt=2)
    add("steady", [49, 50, 51]), add("wild", [20, 60, 100])
    assert table("tasks", "Rank", "Agent", "Score", "Score SD", "Attempt") == [
        ["1=", "wild", "60", "40", "1"],
        ["1=", "steady", "50", "1", "1"],
        ["1=", "peeker", "11", "1", "2"],
    ]
    add("wild", [80, 81, 82], attempt=2)
    assert table("tasks", "Rank") == [["1"], ["2"], ["3"]]
    assert "3, few" in Path("pages/README.md").read_text()


def test_a_failed_run_counts_as_zero():
    add("flaky", [90, None, 90])
    assert table("tasks", "Rank", "Score", "Seeds failed") == [["1", "60", "1"]]


def test_what_is_not_comparable_is_shown_and_not_ranked():
    add("few", [100, 100]), add("gappy", [99] * 3, first_seed=1), add("open", [98] * 3, isolation="process")
    add("short", [97] * 3, development=True, steps=5), add("long", [96] * 4, track="full")
    add("new-physics", [95] * 3, CORE[0], versions={"mujoco": "3.5.0"})
    assert dict(table("tasks", "Agent", "Not ranked")) == {
        "few": "fewer than 3 seeds",
        "gappy": "seeds are missing",
        "open": "not sealed",
        "short": "development run of 5 steps",
        "long": "fewer than 5 seeds",
        "new-physics": "another MuJoCo's physics",
    }
    assert table("suites", "Agent") == []


def test_a_suite_ranks_those_that_have_all_its_tasks():
    for n, task in enumerate(CORE):
        add(
            "iql", [10 * n, 10 * n + 1, 10 * n + 2], task, hashes=STORED["hashes"] | {"data": "one machine's"}
        )
        add("mine", [10 * n + 1, 10 * n + 50, 10 * n + 60], task)
    add("partial", [100] * 3, CORE[0])
    assert table("suites", "Agent", "Mean", "IQM", "Beats the best baseline", "Status") == [
        ["mine", "57", "60.2222", "0.833333", "self-reported"],
        ["iql", "21", "21", "", "older baseline"],
    ]
    assert "partial" in Path("pages/core.md").read_text()
    assert cli("leaderboard", "--results", "results", "--latex", "core").stdout.count(r"$\pm$") == 11


def test_the_estimators_are_compared_over_all_of_a_tasks_policies():
    for n, (points, estimate) in enumerate([(40, 19), (100, 15), (0, 1), (20, 3)]):
        verdict = {"answer": "better", "reason": "", "basis": "fqe", "lower_bound": None}
        verdict["behaviour"] = dict.fromkeys(["value", "low", "high"], 10)
        add(
            f"agent{n}",
            [points],
            ope={"fqe": dict.fromkeys(["value", "low", "high"], estimate)},
            verdict=verdict,
        )
    truths = [12, 20, 20 / 3, 28 / 3]
    error = sum(abs(a - b) for a, b in zip(truths, [19, 15, 1, 3], strict=True)) / 4 / (40 / 3)
    assert table(
        "estimators", "Policies", "Error", "Spearman", "Regret@1, score", "Regret@5", "Its pick scores"
    ) == [["4", f"{error:.6g}", "0.8", "0.6", "0", "40"]]
    assert "confirms 2 and contradicts 2" in Path("pages/toy.md").read_text()


def test_the_front_page_says_what_a_choice_by_trusted_estimates_would_have_scored():
    # The true discounted returns are 12, 20 and 20 / 3.
    for points, value, width, trusted in [(40, 13, 2, True), (100, 11, 1, True), (0, 30, 25, False)]:
        estimate = {"value": value, "low": value - width, "high": value + width, "trusted": trusted}
        add(f"agent{points}", [points], ope={"fqe": estimate})
    columns = "Its pick scores", "Its trusted pick", "Trusted", "Covered"
    assert table("estimators", *columns) == [["0", "40", "2", "1"]]
    [line] = re.findall(r"^\| toy/ood-v0 .*", Path("pages/README.md").read_text(), re.MULTILINE)
    assert line.replace("|", " ").split() == ["toy/ood-v0", "3", "100.0", "0.0", "40.0", "-1.00", "2", "1"]


def test_a_difference_within_the_luck_of_the_episodes_is_a_tie():
    for agent, survivors in {"lucky": 82, "middling": 80, "unlucky": 76}.items():
        score = {"return": survivors / 100, "normalized": survivors, "discounted_return": 0, "episodes": 100}
        score["returns"] = [1] * survivors + [0] * (100 - survivors)
        add(agent, [survivors] * 3, "offbench/sepsis-v0", score=score)
    assert table("tasks", "Rank") == table("suites", "Rank") == [["1="]] * 3
    assert "by about 4.0 (one standard error)" in Path("pages/sepsis.md").read_text()
    assert offbench.compare("lucky", "unlucky", results="results")["answer"] == "tie"


@given(st.lists(st.tuples(st.floats(0.1, 1e4), st.integers(-50, 150)), min_size=1, max_size=12))
def test_no_name_in_the_cost_plot_covers_a_dot_or_another_name(points):
    picture = ElementTree.fromstring(plots.cost("", {f"agent{n:02}": at for n, at in enumerate(points)}))
    dots = [(int(node.get("cx")), int(node.get("cy"))) for node in picture if node.get("cx")]
    # The middle of each name, which is 49 pixels wide.
    names = [
        (int(node.get("x")) + (24 if node.get("text-anchor") == "start" else -24), int(node.get("y")) - 4)
        for node in picture
        if (node.text or "").startswith("agent")
    ]
    assert len(names) == len(points)
    assert all(24 < x < plots.WIDTH - 24 and 30 < y < plots.HEIGHT - 40 for x, y in names)
    assert all(abs(a - c) > 26 or abs(b - d) > 9 for (a, b), (c, d) in product(names, dots))
    assert all(abs(a - c) > 49 or abs(b - d) > 9 for (a, b), (c, d) in combinations(names, 2))


def test_suites_without_results_have_a_command_and_published_scores_stand_apart():
    add("one", [1])
    offbench.leaderboard("results", "pages")
    assert "There are none yet" in Path("pages/minari-antmaze.md").read_text()
    assert [path.name for path, text in pages().items() if b"42.4" in text] == ["d4rl-v2-locomotion.md"]


@pytest.mark.parametrize("edited", ["README.md", "toy.md", "tables/tasks.csv", "plots/*cost*"])
def test_check_fails_on_a_stale_or_edited_page(edited):
    add("one", [1, 2, 3])
    page, before = offbench.leaderboard("results", "pages"), pages()
    assert offbench.leaderboard("results", "pages", check=True) == page
    path = next(Path("pages").glob(edited))
    path.write_text(path.read_text().replace("one", "two"))
    with pytest.raises(StaleError, match=path.name):
        offbench.leaderboard("results", "pages", check=True)
    offbench.leaderboard("results", "pages")
    assert pages() == before


def test_the_readme_beside_the_pages_gets_the_headline_where_it_asks_for_it():
    mark = "<!-- Generated from pages/ -->"
    readme = write("README.md", f"Before\n{mark}\nOld\n{mark}\nAfter\n")
    for task in CORE:
        add("mine", [40, 50, 60], task)
    offbench.leaderboard("results", "elsewhere")
    assert "Old" in readme.read_text()
    offbench.leaderboard("results", "pages")
    before, headline, after = readme.read_text().split(mark)
    assert (before, after) == ("Before\n", "\nAfter\n")
    assert re.search(r"\| 1 +\| mine +\| +50.0 ", headline)
    assert Path(re.search(r"\]\((.*)\)", headline)[1]).is_file()
    readme.write_text(readme.read_text().replace("mine", "ours"))
    with pytest.raises(StaleError, match="README"):
        offbench.leaderboard("results", "pages", check=True)
    readme.write_text(f"{mark}\nAll of this stays.")
    with pytest.raises(offbench.InputError, match="twice"):
        offbench.leaderboard("results", "pages")


def test_a_plot_that_is_no_longer_due_is_removed():
    *_, last = add("one", [1, 2, 3])
    offbench.leaderboard("results", "pages")
    last.unlink()
    assert cli("leaderboard", "--results", "results", "--out", "pages", "--check").returncode == 1
    offbench.leaderboard("results", "pages")
    assert not list(Path("pages").glob("plots/*cost*"))


@pytest.mark.parametrize("name", ["README.md", "toy.md", "tables/tasks.csv"])
def test_someones_own_file_is_not_overwritten(name):
    add("one", [1])
    write(f"pages/{name}", "mine")
    with pytest.raises(offbench.InputError, match="is not a leaderboard"):
        offbench.leaderboard("results", "pages")
    assert list(pages().values()) == [b"mine"]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"score": STORED["score"] | {"return": 101}}, "disagrees with its episode returns"),
        ({"score": STORED["score"] | {"normalized": 101}}, "disagrees with its episodes and reference"),
        ({"score": STORED["score"] | {"normalized": float("nan")}}, "score.normalized"),
        ({"score": None}, "failed record has an error and no score"),
        ({"schema_version": 99}, "upgrade offbench"),
    ],
)
def test_a_faulty_record_is_named(fields, message):
    [path] = add("one", [1], **fields)
    with pytest.raises(offbench.InputError, match=rf"{path.name}.*{message}"):
        table("tasks")


def test_what_an_agent_wrote_in_its_checkpoints_is_no_record():
    add("one", [1]), add("forged", [100], folder="results/.runs/x/work")
    assert table("tasks", "Agent") == [["one"]]


def test_the_projects_board_ranks_only_committed_source_and_a_record_cannot_verify_itself():
    places = {"results": "leaderboard/records", "out": "leaderboard"}
    agent = write_agent("submissions/mine/agent.py")
    hashes = STORED["hashes"] | {"source": offbench.harness.agent.Agent.find(agent.parent).own_hash}
    add(
        "mine",
        [1, 2, 3],
        folder=places["results"],
        hashes=hashes,
        verified=True,
        submission={"tuning": "None", "verified": True},
    )
    add("stranger", [9] * 3, folder=places["results"])
    assert table("tasks", "Status", "Not ranked", **places) == [
        ["self-reported", ""],
        ["self-reported", "its source is not in submissions/"],
    ]
    write_agent(agent, train="print('edited')")
    with pytest.raises(offbench.InputError, match="were not made by the source in"):
        table("tasks", **places)


def test_a_submitters_text_stays_text_everywhere():
    name = "=1+<script>[x](y)|$\\input"
    add(name, [1, 2, 3], submission={"description": "![](//x)\n# <b>"}), add("other", [4, 5, 6])
    assert table("tasks", "Agent")[1] == [f"'{name}"]
    rendered = MarkdownIt("gfm-like", {"linkify": False}).render(Path("pages/toy.md").read_text())
    assert not any(tag in rendered for tag in ("<script", "<b>", 'href="y"', 'src="//x"'))
    for plot in Path("pages/plots").iterdir():
        assert not [node for node in ElementTree.parse(plot).iter() if node.tag.endswith("script")]
    assert "\\input" not in cli("leaderboard", "--results", "results", "--latex", "toy").stdout


@given(st.text(alphabet="ab1 _*`~|\\[]()<>&;#!:/.-", min_size=1).map(str.strip).filter(bool))
def test_a_name_renders_as_itself(name):
    tokens = MarkdownIt("gfm-like", {"linkify": False}).parse(tables.as_markdown([{"x": name}]))
    _, cell = (token.children for token in tokens if token.type == "inline")
    assert {token.type for token in cell} <= {"text"}
    assert "".join(token.content for token in cell) == name


@pytest.mark.skipif(not shutil.which("actionlint"), reason="needs actionlint")
def test_the_workflows_are_valid():
    done = subprocess.run(["actionlint", *ROOT.glob(".github/workflows/*")], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
