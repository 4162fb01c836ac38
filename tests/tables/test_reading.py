import warnings

import minari
import numpy as np
import pandas as pd
import pytest
from gymnasium.spaces import Box, Discrete
from hypothesis import given, settings
from hypothesis import strategies as st

import offbench
from offbench.data import DataError
from offbench.datasets import import_log
from offbench.tables import reader
from offbench.tables.layout import Layout
from offbench.tables.vocabulary import SpeakingPolicy
from support import cli, policy, write

CLEAN = """\
episode,step,obs_temp,obs_mode,action,reward,propensity
1,0,1020.5,idle,open,0.5,0.25
1,1,1021.25,busy,shut,1.5,0.75
1,2,1019,busy,open,0,0.5
2,0,980.5,idle,shut,-2,0.75
2,1,990,idle,open,4,0.25
"""


def read(text, name="log.csv", **layout):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        data, words = reader.read(write(name, text) if isinstance(text, str) else text, Layout(**layout))
    return data, words, " ".join(str(each.message) for each in caught)


def test_the_usual_names_need_no_options():
    data, words, notes = read(CLEAN)
    assert data.observations.tolist() == [
        [1020.5, 0, 1],
        [1021.25, 1, 0],
        [1019, 1, 0],
        [980.5, 0, 1],
        [990, 0, 1],
    ]
    assert data.next_observations[[0, 1, 3], 0].tolist() == [1021.25, 1019, 990]
    assert (data.actions.tolist(), words.choices) == ([0, 1, 0, 1, 0], [["open"], ["shut"]])
    assert (data.rewards.tolist(), data.horizon) == ([0.5, 1.5, 0, -2, 4], 3)
    assert (np.flatnonzero(data.terminations).tolist(), data.truncations.any()) == ([2, 4], False)
    assert np.exp(data.log_probs) == pytest.approx([0.25, 0.75, 0.5, 0.75, 0.25])
    assert "actions are discrete, with 2 values: open, shut" in notes
    assert "last row terminates it" in notes


HEADER, *ROWS = CLEAN.splitlines()
SAVED = {
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "grouped thousands": CLEAN.replace("1020.5", '"1,020.5"').replace("1019", '"1,019"'),
    "a mark and Windows lines": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "a title and empty rows": "Plant log, March\n\n" + CLEAN.replace("\n2,0", "\n\n,,,,,,\n2,0") + "\n\n",
    "letter case and spaces": CLEAN.replace(HEADER, HEADER.title().replace("_", " "))
    .replace("1,1,1021.25,busy", "1,1, 1021.25 ,busy ")
    .replace("990,idle,open", "990,IDLE,Open"),
    "full-width letters and a full stop": CLEAN.replace("990,idle", "990,\uff49dle."),
    "interleaved": "\n".join([HEADER, *ROWS[::-2], *ROWS[1::2]]),
    "two files joined": "\n".join([HEADER, *ROWS[:3], HEADER, *ROWS[3:]]),
    "an index column": "\n".join(f"{n or ''},{line}" for n, line in enumerate([HEADER, *ROWS])),
    "trailing separators": "\n".join([HEADER, *(f"{row}," for row in ROWS)]),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_file_as_it_is_really_saved_gives_the_same(way):
    assert read(SAVED[way])[0].fingerprint() == read(CLEAN)[0].fingerprint()


def test_parquet_a_dataframe_and_an_import_give_the_same():
    frame = pd.read_csv(write("log.csv", CLEAN))
    frame.to_parquet("log.parquet")
    done = cli("datasets", "import", "log.csv", "--name", "plant/line1-v0")
    assert "rows give 5 steps in 2 episodes" in done.stderr
    sources = [
        "log.csv",
        "log.parquet",
        frame,
        frame.set_index("episode").astype({"action": "category"}),
        "plant/line1-v0",
    ]
    assert len({offbench.load(source).fingerprint() for source in sources}) == 1
    assert [episode.rewards.tolist() for episode in minari.load_dataset("plant/line1-v0")] == [
        [0.5, 1.5, 0],
        [-2, 4],
    ]
    with pytest.raises(offbench.InputError, match="already holds a dataset"):
        import_log(frame, "plant/line1-v0")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("1021.25", "", "Row 3, column obs_temp: the value is missing"),
        ("1021.25", "broken", "Row 3, column obs_temp: 'broken' is not a finite number"),
        ("1021.25", "1e99", "Row 3, column obs_temp: '1e99' is not a finite number"),
        ("-2,0.75", "-2,1.75", r"Row 5, column propensity: '1.75' is not a probability in \(0, 1\]"),
        ("-2,0.75", "-2,0", "Row 5, column propensity"),
        ("\n1,2,", "\n\n1,1,", "Row 5, column step: '1' is that of row 3 too"),
        ("busy,shut", "busy,N/A", "Row 3, column action: 'N/A' is missing"),
        ("4,0.25", "4,0.25,7", "Row 6 has 8 cells, and the header 7"),
        (CLEAN, "obs,action,reward\n,0,1\n,1,0\n", "Row 2, column obs: the value is missing"),
        ("reward", "gain", "no column named reward.*--reward"),
        ("step", "Reward", "2 columns named"),
        (CLEAN, "", "empty"),
        (CLEAN, HEADER + "\n", "no rows|cannot be read"),
        (CLEAN, 'obs,action,reward\n"1,234",0,1\n"5,678",1,0\n', "decimal comma or a thousands"),
        (
            CLEAN,
            "time,obs,action,reward\n01/02/2024,1,0,1\n02/02/2024,2,1,0\n",
            "could be %d/%m/%Y or %m/%d/%Y",
        ),
    ],
)
def test_a_fault_is_named(old, new, message):
    with pytest.raises(DataError, match=message):
        read(CLEAN.replace(old, new))


def test_another_encoding_is_named():
    write("log.csv", "").write_text(CLEAN.replace("idle", "arrêt"), encoding="cp1252")
    with pytest.raises(offbench.InputError, match="not text in UTF-8"):
        offbench.load("log.csv")


def test_a_skipped_row_cuts_its_episode_and_is_reported():
    rows = "".join(f"1,{'' if n == 3 else n + 0.5},{n % 2},{n}\n" for n in range(6))
    data, _, notes = read("episode,obs,action,reward\n" + rows, skip_bad_rows=True)
    assert (data.rewards.tolist(), data.timesteps.tolist()) == ([0, 1, 4, 5], [0, 1, 0, 1])
    assert (data.truncations[1], data.terminations[3], data.next_observations[1, 0]) == (True, True, 2.5)
    assert "Skipped 1 rows" in notes
    assert "Row 5, column obs" in notes
    assert "1 rows, from row 4 on, only say where" in notes


@pytest.mark.parametrize(
    "form", ["%Y-%m-%d %H:%M:%S", "%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M %p", "%d %b %Y %H:%M"]
)
def test_a_process_is_ordered_by_time_and_cut_at_gaps(form):
    times = pd.Timestamp("2024-03-12 23:30") + pd.to_timedelta([0, 10, 20, 30, 40, 50, 500, 510, 520], "min")
    frame = pd.DataFrame(
        {"When": times.strftime(form), "t": np.arange(9) + 0.5, "valve": np.arange(9) * 12.5, "yield": 1}
    )
    options = {"time": "when", "obs": "t", "action": "valve", "reward": "yield", "history": 2}
    data, words, notes = read(frame.sample(frac=1, random_state=0).to_csv(index=False), **options)
    assert data.observations[[0, 1, 5]].tolist() == [[0.5, 0.5], [1.5, 0.5], [6.5, 6.5]]
    assert data.next_observations[4].tolist() == [5.5, 4.5]
    assert (np.flatnonzero(data.truncations).tolist(), data.terminations.any()) == ([4, 6], False)
    assert (data.action_space, words.is_process) == (Box(0, 87.5, (1,)), True)
    assert "jumps by over 900 s" in notes
    assert len(read(frame.to_csv(index=False), **options, max_gap="1day")[0]) == 8


def test_flags_next_observations_and_a_last_row_that_only_observes():
    flagged = read("obs,action,reward,next_obs,terminated\n0,1,1,1,no\n1,0,2,2,no\n5,1,3,,yes\n")[0]
    assert (flagged.truncations.tolist(), flagged.terminations.tolist()) == (
        [False, True, False],
        [False, False, True],
    )
    assert (flagged.next_observations.tolist(), flagged.observation_space) == ([1, 2, 3], Discrete(4))
    closed = read("episode,obs,action,reward\na,0.5,1,1\na,1.5,0,7\na,2.5,,\n")[0]
    assert (closed.rewards.tolist(), closed.terminations.tolist()) == ([1, 7], [False, True])
    assert closed.next_observations[1, 0] == 2.5


def test_whole_numbers_are_guessed_discrete_unless_declared():
    text = "obs,action,reward\n0.5,10,1\n1.5,30,0\n2.5,20,0\n"
    data, words, _ = read(text, ends="every-row")
    assert (data.action_space, words.decode(data.actions).tolist()) == (Discrete(3), [10, 30, 20])
    assert read(text, ends="every-row", action_kind="continuous")[0].action_space == Box(10, 30, (1,))


@settings(max_examples=25)
@given(st.lists(st.tuples(st.integers(1, 5), st.booleans()), min_size=1, max_size=6), st.randoms())
def test_no_transition_mixes_episodes_and_every_row_is_accounted_for(episodes, random):
    rows = [
        (n, t, n + 0.5, t + 0.5, t % 2, 1, ended and t == length - 1)
        for n, (length, ended) in enumerate([(2, True), *episodes])
        for t in range(length)
    ]
    random.shuffle(rows)
    data, _, notes = read(
        pd.DataFrame(rows, columns=["episode", "step", "obs_n", "obs_t", "action", "reward", "terminated"])
    )
    assert (data.next_observations - data.observations == np.c_[0 * data.rewards, ~data.terminations]).all()
    cut = sum(not ended for _, ended in episodes)
    assert len(data) + cut == len(rows)
    assert (f"{cut} rows, from row" in notes) == bool(cut)


def test_a_policy_takes_rows_and_answers_in_words():
    _, words, _ = read(CLEAN, history=2)
    rising = SpeakingPolicy(policy(lambda seen: (seen[:, 0] > seen[:, 3]).astype(int)), words)
    assert rising.act({"obs_temp": 5, "OBS_MODE": "Busy"}).tolist() == ["open"]
    assert rising.act(pd.DataFrame({"obs_mode": ["idle"], "obs_temp": [6], "other": [0]})).tolist() == [
        "shut"
    ]
    with pytest.raises(offbench.InputError, match="obs_mode is 'off'"):
        rising.act([[5, "off"]])
