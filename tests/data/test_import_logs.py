"""Logs without video: how they are spelled, and how they are timed."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ccf_agents.data.importing import import_recordings

CLEAN = "time,force,position\n0.0,0.5,1.25\n0.5,-0.25,1234.5\n1.0,0.75,-2.5\n1.5,1,3\n"
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
BODY = CLEAN.partition("\n")[2]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("logs") / "log.csv"

    def run(content, **options):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        rollouts, notes = import_recordings(
            path, **{"inputs": "force", "outputs": "position", **options}
        )
        return rollouts, "\n".join(notes[0][1])

    return run


def timed(name, *times):
    rows = [row.partition(",")[2] for row in CLEAN.splitlines()]
    return "\n".join(f"{time},{row}" for time, row in zip((name, *times), rows, strict=True))


def table(times, inputs=None, outputs=None):
    counts = np.arange(len(times))
    columns = times, counts if inputs is None else inputs, counts if outputs is None else outputs
    rows = zip(*columns, strict=True)
    return "time,force,position\n" + "".join(f"{t},{u},{y}\n" for t, u, y in rows)


SPELLINGS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "aligned by spaces": "# " + CLEAN.replace(",", "   "),
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace("1234,5", "1.234,5"),
    "thousands spaces": GERMAN.replace("1234,5", "1\u202f234,5"),
    "quoted decimal commas": '"' + GERMAN.strip().replace(";", '","').replace("\n", '"\n"') + '"',
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "typographic minus": CLEAN.replace("-", "−"),
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16 without BOM": CLEAN.encode("utf-16-le"),
    "Windows-1252": ("Prüfstand µ\n" + CLEAN).encode("cp1252"),
    "title rows": "Rig 3\nchannels,force,position\nrate,2\n\n" + CLEAN,
    "sep line": "sep=;\n" + GERMAN,
    "# header and comments": "# made today\n# " + CLEAN.replace("\n1.0", "\n# a, b\n1.0"),
    "trailing commas": CLEAN.replace("\n", ",\n") + ",,,\n",
    "blank lines": CLEAN.replace("\n", "\n\n  \n"),
    "names": ' "Time (s)", FORCE [N] , Posi tion\n' + BODY,
    "units row": timed("time", 0, 500, 1000, 1500).replace("\n", "\nms,N,m\n", 1),
    "repeated header": CLEAN.replace("\n1.0", "\ntime,force,position\n1.0"),
    "footer": CLEAN + "Total,2,1236.25\nEnd of log\n",
    "cut-off last line": CLEAN + "2.0,0.",
    "NUL padding": CLEAN + "\0" * 500,
    "a note over two lines": "time,force,position,note\n" + BODY.replace("1.25", '1.25,"a\nb"'),
    "newest first": "time,force,position\n" + "\n".join(reversed(BODY.split())),
    "milliseconds": timed("t_ms", 7000, 7500, 8000, 8500),
    "Unix milliseconds": timed("timestamp", *(1700000000000 + 500 * k for k in range(4))),
    "midnight": timed("Time", "23:59:59.0", "23:59:59.5", "00:00:00", "00:00:00.500"),
    "noon": timed("Time", "11:59:59 AM", "11:59:59.5 AM", "12:00:00 PM", "12:00:00.5 PM"),
    "minutes": timed("Time", "59:59.0", "59:59.5", "00:00.0", "00:00.5"),
    "ISO": timed("datetime", *(f"2026-03-04T10:00:{k / 2:04.1f}+01:00" for k in range(4))),
    "other dates": timed("Date Time", *(f"03/04/2026 10:00:{k / 2:04.1f}" for k in range(4))),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_logs_as_people_save_them(read, name):
    rollouts, _ = read(SPELLINGS[name])
    assert rollouts.observations.ravel().tolist() == [1.25, 1234.5, -2.5, 3]
    assert rollouts.actions.ravel().tolist() == [0.5, -0.25, 0.75]
    assert (rollouts.dt, rollouts.input_names) == (0.5, ("force",))


@pytest.mark.parametrize("content", [BODY, CLEAN, "Rig 3\n" + GERMAN])
def test_columns_by_number(read, content):
    rollouts, _ = read(content, inputs=[2], outputs=[3], time=1)
    assert (rollouts.observations.ravel().tolist(), rollouts.dt) == ([1.25, 1234.5, -2.5, 3], 0.5)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "it is empty"),
        (b"PK\x03\x04", "save the log as CSV"),
        (bytes(range(256)), "not a text file"),
        ("time,force,position\n", "0 rows of data"),
        (CLEAN.replace("force", "volts"), "no column 'force'; its columns are 'time', 'volts'"),
        (CLEAN.replace("time", "force"), "columns 1 and 2 are all called 'force'"),
        (CLEAN.replace("0.75", "oops"), "line 4, column 'force': 'oops' is not a number"),
        (CLEAN.replace("0.75", "0.7.5"), "line 4.*out of place"),
        (CLEAN.replace("0.75", '"0.75'), "line 4 opens a quote"),
        (CLEAN.replace(".", ","), "line 2 has 6 cells under 3 column names"),
        (CLEAN.replace("position", "position,t"), "choose one with --time"),
        (timed("time", "10:01", "10:02", "10:03", "10:04"), "--time-unit s or min"),
        (timed("time", *(46000 + k / 86400 for k in range(4))), "--time-unit d or s"),
        (timed("time", 1, 1, 2, 2), "--time none"),
        ("force,position\n1,2\n3,4\n" + "5," * 9, "line 4 has 9 cells"),
        ("force,position\n1,\n,2\n1,\n", "no step has both"),
    ],
)
def test_unreadable_logs_name_the_cause(read, content, message):
    with pytest.raises(ValueError, match=f"log.csv: .*{message}"):
        read(content)


def test_ambiguous_commas_are_not_guessed(read):
    content = 'force,position\n1,"1,234"\n2,"2,345"\n'
    with pytest.raises(ValueError, match=r"line 2.*--decimal"):
        read(content)
    assert read(content, decimal="comma")[0].observations[0] == 1.234
    assert read(content, decimal="point")[0].observations[0] == 1234


@pytest.mark.parametrize(
    ("old", "new", "lengths", "note"),
    [
        ("4,4,4\n", "4,,4\n", [4, 4], "empty or non-finite cell, the first at line 6"),
        ("4,4,4\n", "4,4,NaN\n", [3, 4], "dropped 2"),
        ("4,4,4\n", "#DIV/0!,4,4\n", [3, 4], "1 row without a time"),
        ("4,4,4\n", "", [3, 4], "1 gap in the log longer than 1.5 s"),
        ("4,4,4\n", "4,9,9\n4,4,4\n", [9], "same time as the next"),
        ("9,9,9\n", "9,9,9\n0,0,0\n1,1,1\n", [9, 1], "time goes back at line 12"),
    ],
)
def test_holes_split_the_recording_and_are_reported(read, old, new, lengths, note):
    rollouts, notes = read(table(range(10)).replace(old, new))
    assert (rollouts.lengths.tolist(), rollouts.dt) == (lengths, 1)
    assert note in notes


def test_max_gap_bridges_a_missing_row(read):
    rollouts, _ = read(table(range(10)).replace("4,4,4\n", ""), max_gap=2.5)
    assert rollouts.observations.ravel().tolist() == list(range(10))
    assert rollouts.actions.ravel().tolist() == [0, 1, 2, 3, 3, 5, 6, 7, 8]


@pytest.mark.parametrize(
    ("times", "dt"),
    [
        (np.round(np.arange(400) / 610.35, 3), 1 / 610.35),
        (np.round(np.arange(400) * 0.025 + 1e-9, 2), 0.025),
        (np.arange(400) + np.random.default_rng(0).uniform(-0.3, 0.3, 400), 1),
        (np.cumsum(np.random.default_rng(0).uniform(0.9, 1.1, 400)), 1),
    ],
    ids=["rounded to 1 or 2", "rounded to 2 or 3", "jittery", "drifting"],
)
def test_imperfect_stamps_leave_the_rows_as_they_are(read, times, dt):
    rollouts, _ = read(table(times))
    assert rollouts.observations.ravel().tolist() == list(range(400))
    assert rollouts.dt == pytest.approx(dt, rel=0.01)


@pytest.mark.parametrize("options", [{}, {"dt": 2.7}, {"subsample": 3}])
def test_resampling_an_uneven_log_keeps_an_integrator_exact(read, options):
    rng = np.random.default_rng(0)
    intervals, inputs = rng.uniform(0.3, 1.7, 200), rng.uniform(-1, 1, 201)
    times, outputs = (np.append(0, np.cumsum(x)) for x in (intervals, intervals * inputs[:-1]))
    rollouts, _ = read(table(times, inputs, outputs), **options)
    assert len(rollouts) == 1
    assert rollouts.transitions * rollouts.dt == pytest.approx(times[-1], abs=rollouts.dt + 0.01)
    steps = np.diff(rollouts.observations, axis=0)
    np.testing.assert_allclose(steps, rollouts.dt * rollouts.actions, atol=0.04)


def test_a_coarser_step_starts_where_the_held_input_changes(read):
    rollouts, _ = read(table(range(40), inputs=(np.arange(40) + 3) // 5), dt=5)
    assert rollouts.observations.ravel().tolist() == list(range(2, 40, 5))
    np.testing.assert_allclose(rollouts.actions.ravel(), range(1, 8))


def test_several_logs_of_any_lengths(tmp_path):
    (tmp_path / "a.csv").write_text(table(range(3)))
    (tmp_path / "b.csv").write_text(table(range(6)).upper())
    paths = sorted(tmp_path.iterdir())
    rollouts, _ = import_recordings(*paths, inputs="force", outputs="position")
    assert (rollouts.lengths.tolist(), rollouts.output_names) == ([2, 5], ("position",))


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(
    values=st.lists(st.floats(-1e12, 1e12), min_size=2, max_size=8),
    style=st.sampled_from([(",", "."), (";", "."), (";", ","), ("\t", "."), (" ", ".")]),
    title=st.sampled_from(["", "force\n", "# run 2, 5 V\n", "a;b\n\n"]),
)
def test_any_numbers_in_any_dialect_come_back_exactly(read, values, style, title):
    clean = table(np.arange(len(values)) / 2, values, values[::-1])
    rollouts, _ = read(title + clean.translate(str.maketrans(",.", "".join(style))))
    assert rollouts.actions.ravel().tolist() == values[:-1]
    assert rollouts.observations.ravel().tolist() == values[::-1]


@pytest.mark.filterwarnings("error")
@settings(max_examples=250, deadline=None, derandomize=True, database=None)
@given(
    edits=st.lists(
        st.tuples(
            st.integers(0, len(CLEAN)),
            st.integers(0, 8),
            st.sampled_from([*',;\n\t"#-.:e 09\0é', "", "nan", "e999", "10:00:00", "e12"]),
        ),
        max_size=4,
    )
)
def test_a_mangled_log_gives_sound_rollouts_or_a_value_error(read, edits):
    text = CLEAN
    for place, cut, insert in edits:
        text = text[:place] + insert + text[place + cut :]
    try:
        rollouts, _ = read(text)
    except ValueError:
        return
    assert np.isfinite(rollouts.observations).all()
    assert rollouts.dt is None or rollouts.dt > 0
