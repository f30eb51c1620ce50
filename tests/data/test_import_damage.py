"""Logs with cut lines, overflows and short rows."""

import numpy as np
import pytest

from logs import (
    PAIRS,
    ROWS,
    STEP,
    TIMED,
    UNTIMED,
    T,
    U,
    Y,
    assert_the_experiment,
    interrupted,
    rows,
)


@pytest.mark.parametrize("header", ["millis,u,y\n", ""])
@pytest.mark.parametrize("lost", range(1, 12))
def test_a_last_line_that_is_cut_anywhere_does_not_count(read, header, lost):
    text = header + rows(TIMED if header else "millis:{ms}," + PAIRS)
    assert_the_experiment(read(text[:-lost])[0], ROWS - (lost > 1))


@pytest.mark.parametrize("ending", ["\n", "\n\n,,\n"])
def test_a_cut_number_does_not_count_once_an_editor_has_ended_its_line(read, ending):
    rollouts, notes = read("millis,u,y\n" + rows(TIMED)[:-3] + ending)
    assert_the_experiment(rollouts, ROWS - 1)
    assert "line 61, which is cut short" in notes


@pytest.mark.parametrize("pattern", [TIMED, UNTIMED])
@pytest.mark.parametrize(
    "mark", ["9.9E37", "-9.90000E+37", "9.91e37", "ovf", "OL", "+OVER", "-∞", "1.#INF", "+++++"]
)
def test_an_overflow_is_a_lost_sample(read, pattern, mark):
    names = "millis,u,y\n" if pattern == TIMED else "u,y\n"
    rollouts, notes = read(names + rows(pattern).replace(f"{Y[25]:.4f}", mark))
    assert rollouts.observations.ravel().tolist() == np.delete(Y, 25).tolist()
    assert (rollouts.lengths.tolist(), "at line 27" in notes) == ([24, 33], True)


def with_more_columns(names, last, lost=(), column=1, separator=","):
    """The experiment, with `last(k)` after each row; the rows `lost` lack one `column`."""
    table = [[f"{T[k]:.2f}", f"{U[k]:.4f}", f"{Y[k]:.4f}", *last(k)] for k in range(ROWS)]
    for k in lost:
        del table[k][column]
    return "".join(separator.join(row) + "\n" for row in [["time", "u", "y", *names], *table])


MORE_COLUMNS = {
    "a like signal": (["z"], lambda k: [f"{U[-k]}"]),
    "a temperature": (["temp"], lambda k: ["21.5"]),
    "a counter": (["k"], lambda k: [f"{k}"]),
    "a signal and a word": (["z", "mode"], lambda k: [f"{U[-k]}", "run"]),
    "a signal and an empty cell": (["z", "note"], lambda k: [f"{U[-k]}", ""]),
    "a signal and a rare note": (["z", "note"], lambda k: [f"{U[-k]}", *["hm"] * (k == 9)]),
}


@pytest.mark.parametrize("options", [{}, {"time": "none", **STEP}])
@pytest.mark.parametrize(("column", "separator"), [(0, ","), (1, ";"), (2, "\t"), (1, " ")])
@pytest.mark.parametrize("name", MORE_COLUMNS)
def test_a_row_that_lost_a_cell_is_left_out(read, name, column, separator, options):
    names, last = MORE_COLUMNS[name]
    names = names[:1] if separator == " " and "note" in names and not last(9)[-1] else names
    rollouts, notes = read(with_more_columns(names, last, [25, 40], column, separator), **options)
    assert rollouts.observations.ravel().tolist() == np.delete(Y, [25, 40]).tolist()
    assert rollouts.actions.ravel().tolist() == np.delete(U, [24, 25, 39, 40, 59]).tolist()
    assert "2 rows with too few cells, the first at line 27" in notes


def test_many_rows_that_lost_a_cell_are_no_habit(read):
    lost = range(5, 55, 5)
    rollouts, _ = read(with_more_columns(*MORE_COLUMNS["a temperature"], lost))
    assert rollouts.observations.ravel().tolist() == np.delete(Y, lost).tolist()


@pytest.mark.parametrize(
    ("names", "last"),
    [
        (["note"], lambda k: ["bump"] * (k == 9)),
        (["note"], lambda k: ["ok"] * (k != 9)),
        (["note"], lambda k: [""] * (k != 9)),
        (["mode", "note"], lambda k: ["run", "ok"][: 1 + (k != 9)]),
        (["temp"], lambda k: ["21.5"] * (k != 9)),
        (["z"], lambda k: [f"{U[-k]}"] * (k % 10 == 0)),
        (["z"], lambda k: [f"{U[-k]}"] * (k % 10 != 0)),
        (["z", "temp"], lambda k: [f"{U[-k]}", "21.5"][: k % 3]),
    ],
)
def test_rows_may_leave_off_their_empty_last_cells(read, names, last):
    assert_the_experiment(read(with_more_columns(names, last))[0])


def test_a_smooth_signal_shows_that_its_short_row_is_sound(read):
    y, z = np.sin(3 * T).round(4), np.cos(3 * T).round(4)
    lines = [f"{T[k]:.2f},1,{y[k]}" + f",{z[k]}" * (k != 25) + "\n" for k in range(ROWS)]
    assert read("t,u,y,z\n" + "".join(lines))[0].observations.ravel().tolist() == y.tolist()


def test_a_rare_topic_may_leave_off_the_cells_of_the_others(read):
    text = "time,u,y\n0,2\n" + interrupted("", "{t:.2f},,{y}", "0.5,3\n")
    rollouts, _ = read(text)
    assert rollouts.actions.ravel().tolist() == [2] * 25 + [3] * 34


@pytest.mark.parametrize("lost", range(2, 20, 3))
def test_a_tuple_that_is_not_closed_does_not_count(read, lost):
    assert_the_experiment(read("millis,u,y\n" + rows("({ms}, {u}, {y})")[:-lost])[0], ROWS - 1)
