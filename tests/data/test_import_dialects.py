"""Random tables in random dialects, whole and damaged."""

import re
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ccf_agents import import_recordings

MESSAGES = [
    "Motor enabled",
    "WARNING: battery at 3.3 V",
    "--- paused ---",
    'said "stop',
    "Überlast",
]
PREAMBLES = ["", "Rig 3\n\n", "# u and y, run 2\n", "Model{0}X1\nGain{0}2{0}5\n{0}\n", '5" disk\n']
seeded = settings(max_examples=120, deadline=None, derandomize=True, database=None)


@dataclass
class Written:
    """A table's columns, and its lines of text."""

    u: np.ndarray
    y: np.ndarray
    top: str
    lines: list[str]
    separator: str
    ending: str
    encoding: str
    options: dict

    def read(self, path, body):
        path.write_bytes((self.top + body).replace("\n", self.ending).encode(self.encoding))
        return import_recordings(path, inputs="u", outputs="y", **self.options)[0]


@st.composite
def tables(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    pick = lambda *choices: choices[rng.integers(len(choices))]  # noqa: E731
    separator, mark = pick(",.", ";.", ";,", "\t.", "\t,", "|.", " .", " ,", ",,")
    quote = '"' if separator == mark else pick("", "", '"')
    form, count = pick("{:.4f}", "{:+.5E}", "{:.16e}", "{:9.5f}"), rng.integers(50, 70)
    scale = pick(1, 10, 1e4)
    columns = {name: [form.format(v) for v in scale * rng.normal(size=count)] for name in "uyz"}
    u, y = (np.array(columns[name], float) for name in "uy")
    columns = {name: [cell.replace(".", mark) for cell in cells] for name, cells in columns.items()}
    times = {
        "Time (s)": [f"{k / 4:.2f}".replace(".", mark) for k in range(count)],
        "millis": [str(5000 + 250 * k) for k in range(count)],
        "timestamp": [f"2026-03-04T10:00:{k / 4:05.2f}Z" for k in range(count)],
    }
    time = pick(*times, None)
    columns |= {time: times[time]} if time else {}
    columns |= pick({}, {"mode": [pick("run", "hold") for _ in range(count)]})
    names = list(rng.permutation(list(columns)))
    joint = separator + pick("", " ")
    header, *lines = (
        joint.join(f"{quote}{cell}{quote}" for cell in row) + "\n"
        for row in [names, *zip(*(columns[name] for name in names), strict=True)]
    )
    return Written(
        u,
        y,
        pick(*PREAMBLES).format(separator) + header,
        lines,
        separator,
        ending=pick("\n", "\r\n", "\r"),
        encoding=pick("utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"),
        options={} if time else {"dt": 0.25},
    )


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("dialects") / "log.csv"


@seeded
@given(table=tables(), ended=st.booleans())
def test_a_table_in_any_dialect_reads_back_equal(path, table, ended):
    rollouts = table.read(path, "".join(table.lines)[: None if ended else -1])
    assert rollouts.observations.ravel().tolist() == table.y.tolist()
    assert (rollouts.actions.ravel().tolist(), rollouts.dt) == (table.u[:-1].tolist(), 0.25)


def damaged(table, kind, row, rng):
    lines, cells = list(table.lines), table.lines[row][:-1].split(table.separator)
    if kind == "cut":
        return "".join(lines[:row]) + lines[row][: rng.integers(len(lines[row]))]
    if kind == "message":
        lines.insert(row, rng.choice(MESSAGES) + "\n")
    elif kind == "glued":
        lines[row] = lines[row][:-1]
    elif kind == "lost":
        cells = re.findall(rf'"[^"]*"|[^{table.separator} \n]+', lines[row])
        del cells[rng.integers(len(cells))]
        lines[row] = table.separator.join(cells) + "\n"
    elif kind == "noise":
        place = rng.integers(len(lines[row]))
        lines[row] = lines[row][:place] + rng.choice(["?", "ÿ", "x", "~~"]) + lines[row][place:]
    elif table.separator != " " and '"' not in lines[row]:
        cells[rng.integers(len(cells))] = rng.choice(["", "nan", "9.9E37", "ovf", "oops"])
        lines[row] = table.separator.join(cells) + "\n"
    return "".join(lines)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["cut", "message", "glued", "lost", "noise", "cell"])
@settings(seeded, max_examples=50)
@given(table=tables(), row=st.integers(25, 48), seed=st.integers(0, 2**32))
def test_a_damaged_table_gives_its_sound_rows_or_names_a_line(path, kind, table, row, seed):
    try:
        rollouts = table.read(path, damaged(table, kind, row, np.random.default_rng(seed)))
    except ValueError as error:
        problem = str(error)
    else:
        steps = set(zip(table.y, table.u, table.y[1:], strict=False))
        for seen, actions, *_ in map(rollouts.episode, range(len(rollouts))):
            assert set(zip(seen[:, 0], actions[:, 0], seen[1:, 0], strict=False)) <= steps
        assert rollouts.transitions >= (row if kind == "cut" else len(table.y)) - 4
        assert rollouts.dt == 0.25
        return
    assert kind != "cut"
    assert "line " in problem
