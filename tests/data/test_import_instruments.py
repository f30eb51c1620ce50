"""One experiment, in the layouts of instruments, terminals and programs. All are imitations."""

import gzip
import re

import numpy as np
import pytest

from ccf_agents import Rollouts
from logs import (
    DT,
    PAIRS,
    ROWS,
    STEP,
    TIMED,
    UNTIMED,
    U,
    Y,
    assert_the_experiment,
    interrupted,
    rows,
)


def german(text):
    return text.translate(str.maketrans(",.", ";,"))


def signs_apart(text):
    return re.sub(r"(-?)(\d\.\d{4})", lambda found: f"{found[1] or '+'} {found[2]}", text)


def beside(settings, pattern):
    lines = rows(pattern).splitlines()
    return "".join(
        f"{s},{line}\n" for s, line in zip([*settings, *[",,"] * ROWS], lines, strict=False)
    )


LVM = (
    "LabVIEW Measurement\t\nSeparator\tTab\nDate\t2026/03/04\nTime\t10:15:30.1\n"
    "***End_of_Header***\t\n\t\n"
)
SEGMENT = (
    "Channels\t2\t\t\nSamples\t60\t60\t\nTime\t10:15:30.1\t10:15:30.1\t\n"
    "X_Dimension\tTime\tTime\t\n"
    "X0\t0.0E+0\t0.0E+0\t\nDelta_X\t0.020000\t0.020000\t\n***End_of_Header***\t\t\t\n"
    "X_Value\tu\ty\tComment\n"
)
SCOPE = {"inputs": "CH1", "outputs": "CH2"}
LOGS = {
    "Keysight": (
        "x-axis,1,2\nsecond,Volt,Volt\n" + rows("{t:+E},{u},{y}"),
        {"inputs": 1, "outputs": 2},
    ),
    "Keysight, channels 2 and 4": (
        "x-axis,2,4\nsecond,Volt,Volt\n" + rows("{t:+E},{u},{y}"),
        {"inputs": 2, "outputs": 4},
    ),
    "Rigol, step under its label": (
        "X,CH1,CH2,Start,Increment,\nSequence,Volt,Volt,-2e+00,2.0e-02\n" + rows("{k},{u},{y},"),
        SCOPE,
    ),
    "Rigol, its counter as the time": (
        "X,CH1,CH2,Start,Increment,\nSequence,Volt,Volt,-2e+00,2.0e-02\n" + rows("{k},{u},{y},"),
        {**SCOPE, "time": "X"},
    ),
    "Rigol, step in the names": (
        "CH1(V),CH2(V),t0 = -1s, tInc = 2e-02,\n" + rows("{u},{y},,"),
        SCOPE,
    ),
    "Tektronix": (
        "Model,MSO54\nLabel,,\nSample Interval,0.02,0.02\nRecord Length,60,60\n,,\nTIME,CH1,CH2\n"
        + rows("{t:e},{u},{y}"),
        SCOPE,
    ),
    "Tektronix, settings beside": (
        beside(
            ["Record Length,6e+01,", "Sample Interval,2e-02,", "Source,CH1,"], " {t:.3f}, {u}, {y},"
        ),
        {"inputs": 5, "outputs": 6},
    ),
    "Siglent": (
        "Record Length,Analog:60\nSample Interval,CH1:2E-02 CH2:2E-02\nVertical Units,CH1:V,CH2:V\n"
        "Source,CH1,CH2\nSecond,Volt,Volt\n" + rows("{t:.5f},{u},{y}"),
        SCOPE,
    ),
    "Siglent, settings beside": (
        "Record Length,60,,Source,CH1,CH2\nSample Interval,0.02,,Second,Volt,Volt\n"
        + beside(["Vertical Unit,V,", "Vertical Scale,1.0,"], "{t:.5f},{u},{y}"),
        SCOPE,
    ),
    "Rohde & Schwarz": (
        "in s,C1 in V,C2 in V\n" + rows("{t:E},{u},{y}"),
        {"inputs": "C1", "outputs": "C2"},
    ),
    "PicoScope": (
        german("Time,Channel A,Channel B\n(ms),(V),(V)\n\n" + rows("{ms}.000,{u},{y}")),
        {"inputs": "Channel A", "outputs": "Channel B"},
    ),
    "Saleae": ("Time [s],u,y\n" + rows("{at:%Y-%m-%dT%H:%M:%S.%f}000+00:00,{u},{y}"), {}),
    "WaveForms": (
        "#Digilent\n#Sample rate: 50Hz\n#Samples: 60\n\nu (V),y (V)\n" + rows(UNTIMED),
        {},
    ),
    "a rate in kilohertz": ("Sampling frequency [kHz] 0.05\nu y\n" + rows("{u} {y}"), {}),
    "a step in milliseconds": ("# Baud rate: 9600, dt = 20 ms\nu,y\n" + rows(UNTIMED), {}),
    "units among spaces": ("Time (s)  u [V]  y (1/s)\n" + rows("{t:.2f}  {u}  {y}"), {}),
    "names after a label": ("# Columns: t u y\n" + rows("{t:.2f} {u} {y}"), {}),
    "LabVIEW": (LVM + SEGMENT + rows("{t:.6f}\t{u}\t{y}"), {}),
    "LabVIEW, decimal commas": (german(LVM + SEGMENT + rows("{t:.6f}\t{u}\t{y}")), {}),
    "LabVIEW, no times": (german(LVM + SEGMENT + rows("\t{u}\t{y}")), {}),
    "LabVIEW, segments": (interrupted(LVM + SEGMENT, "{t:.6f}\t{u}\t{y}", "\t\n" + SEGMENT), {}),
    "LabVIEW, times for each": (
        "X_Value\tu\tX_Value\ty\n" + rows("{t:.2f}\t{u}\t{t:.2f}\t{y}"),
        {},
    ),
    "LabVIEW, a graph": ("Time - u\tu\tTime - y\ty\n" + rows("{t:.2f}\t{u}\t{t:.2f}\t{y}"), {}),
    "dSPACE": (
        "trace_names,XAxis,u,y\ntrace_size,60,60,60\npath,,Model Root,Model Root\nunit,s,V,V\n"
        "trace_values" + rows(",{t:.2f},{u},{y}"),
        {},
    ),
    "settings under the names": ("time,u,y\nGain,1,10\nUnit,V,V\n" + rows("{t:.2f},{u},{y}"), {}),
    "MATLAB timetable": ("Time,u,y\n" + rows("{t:g} sec,{u},{y}"), {}),
    "MATLAB datetime": ("Time,u,y\n" + rows("{at:%d-%b-%Y %H:%M:%S.%f},{u},{y}"), {}),
    "units in every cell": ("time,u,y\n" + rows("{ms}ms,{u} V,{y} mm"), {}),
    "PX4": (
        "timestamp,timestamp_sample,u,y\n" + rows("{ms}000,{ms}007,{u},{y}"),
        {"time_unit": "us"},
    ),
    "ArduPilot": ("TimeUS,u,y\n" + rows("{ms}000,{u},{y}"), {}),
    "rostopic": (
        "%time,field.header.seq,field.header.stamp,field.header.frame_id,field.u,field.y\n"
        + rows("170000000{ms}000000,{k},170000000{ms}000000,base,{u},{y}"),
        {"inputs": "field.u", "outputs": "field.y"},
    ),
    "two topics": ("__time,u,y\n" + rows("{t:.2f}0,{u},\n{t:.2f}1,,{y}"), {}),
    "two topics, the sensor first": ("__time,u,y\n" + rows("{t:.2f}0,,{y}\n{t:.2f}1,{u},"), {}),
    "two topics at one time": ("__time,u,y\n" + rows("{t:.2f},{u},\n{t:.2f},,{y}"), {}),
    "a rare third topic": (
        "time,u,y,z\n" + interrupted("", "{t:.2f},{u},{y},", "0.49,,,7\n"),
        {},
    ),
    "a status line": (interrupted("millis,u,y\n", TIMED, 'Motor "on", 5 V, ok, go\n'), {}),
    "a timed status line": (
        interrupted("millis,u,y\n", TIMED, "1490,Motor enabled\n1491 ok\n"),
        {},
    ),
    "a status line without times": (
        interrupted("u,y\n", UNTIMED, "Motor enabled, 5 V\nOK\n"),
        STEP,
    ),
    "a status line among spaces": (interrupted("k u y\n", "{k} {u} {y}", "Motor on\nOK\n"), STEP),
    "a status line first": ("millis,u,y\nWaiting 5 min\n" + rows(TIMED), {}),
    "no names": (
        interrupted("Booting v1.2\n", TIMED, "Ready\n"),
        {"inputs": 2, "outputs": 3, "time": 1, "time_unit": "ms"},
    ),
    "PuTTY": (
        b"=~=~= PuTTY log 2026.03.04 10:15:30 =~=~=\r\n\xff\x81\x00\xfe\r\nrst:0x1,boot:0x13\r\n"
        + ("\x1b[0;32mmillis,u,y\x1b[0m\n" + rows(TIMED)).replace("\n", "\r\r\n").encode(),
        {},
    ),
    "Arduino IDE": ("23:59:58.000 -> millis,u,y\n" + rows("{late} -> " + TIMED), {}),
    "Tera Term": ("[2026-03-04 23:59:58.000] u\ty\n" + rows("[2026-03-04 {late}] {u}\t{y}"), STEP),
    "stamps alone": (rows("{at:%H:%M:%S.%f} > " + PAIRS), {}),
    "plotter": (interrupted("Ready\n", PAIRS, "Error: 5\nSetting u: 3\n"), STEP),
    "plotter, begun inside a line": (f"9,y:{Y[5]}\n" + rows(PAIRS), STEP),
    "equations": (rows("t = {ms} ms  u = {u} V  y = {y}"), {}),
    "equations with commas": (german(rows("u={u},y={y}")), STEP),
    "a value a line": (rows(">u:{u}\n>y:{y}"), STEP),
    "names of two words": (
        rows("Motor speed: {u} V, Wheel speed: {y} rpm"),
        {"inputs": "Motor speed", "outputs": "Wheel speed", **STEP},
    ),
    "ESP-IDF": (rows("I ({ms}) motor: u={u} y={y}"), STEP),
    "a ROS node's log": (rows("[INFO] [{t:.9f}] [motor]: u={u}, y={y}"), {}),
    "Python's logging": (rows("{at:%Y-%m-%d %H:%M:%S},{milli:03} INFO u={u} y={y}"), {}),
    "pyserial's bytes": ("b'millis,u,y\\r\\n'\n" + rows("b'" + TIMED + "\\r\\n'"), {}),
    "CoolTerm": ("23:59:58\tmillis,u,y\n" + rows("{at:%H:%M:%S}\t" + TIMED), {}),
    "RealTerm": (
        rows('"{at:%m/%d/%Y %I:%M:%S.%f %p}",' + UNTIMED),
        {"inputs": 2, "outputs": 3},
    ),
    "a stamp among spaces is a column": (
        rows("{at:%H:%M:%S.%f} -> {u} {y} {k}"),
        {"inputs": 3, "outputs": 4},
    ),
    "a date and a time among spaces": (
        "date time u y\n" + rows("{at:%Y/%m/%d %H:%M:%S.%f} {u} {y}"),
        {},
    ),
    "a message that begins with a number": (
        interrupted("u,y\n", UNTIMED, "12 packets lost\n"),
        STEP,
    ),
    "seconds and nanoseconds": (
        "header.stamp.secs,header.stamp.nsecs,u,y\n" + rows("{second},{nano},{u},{y}"),
        {},
    ),
    "ros2 topic echo": (
        rows("170000000{second},{nano},base,{u},{y}"),
        {"time": 1, "inputs": 4, "outputs": 5},
    ),
    "Graphtec": (
        "No.,Date&Time,ms,u,y\n" + rows("{k},{at:%Y/%m/%d %H:%M:%S},{milli},{u},{y}"),
        {},
    ),
    "rosbag to CSV": ("time,u,y\n" + rows("{at:%Y/%m/%d/%H:%M:%S.%f},{u},{y}"), {}),
    "PASCO": ("Rise time (s),Time (s) Run #1,u,y\n" + rows("{u},{t:.2f},{u},{y}"), {}),
    "MAVLink": ("time_boot_ms,u,y\n" + rows(TIMED), {}),
    "Fortran": ("t u y\n" + rows("{t:E} {u}E+00 {y}E+00").replace("E", "D"), {}),
    "a rate with its unit in its name": ("# sample_rate_hz=50\nu,y\n" + rows(UNTIMED), {}),
    "a rate in words": ("Sampling rate: 50 samples per second\nu,y\n" + rows(UNTIMED), {}),
    "R's write.csv": ('"","t","u","y"\n' + rows('"{k}",{t:.2f},{u},{y}'), {}),
    "R's write.table": ('"t" "u" "y"\n' + rows('"{k}" {t:.2f} {u} {y}'), {}),
    "pandas": (",t,u,y\n" + rows("{k},{t:.2f},{u},{y}"), {}),
    "pandas, no index label": ("u,y\n" + rows("{k},{u},{y}"), STEP),
    "pandas, printed": ("     time   u   y\n" + rows("{k:<3} {t:.2f}  {u}  {y}"), {}),
    "tuples": ("('t', 'u', 'y')\n" + rows("({t:.2f}, {u}, {y})"), {}),
    "tuples of NumPy's": ("t,u,y\n" + rows("({t:.2f}, np.float64({u}), np.float32({y}))"), {}),
    "lists of strings": ("['time (s)', 'u', 'y']\n" + rows("['{t:.2f}', '{u}', '{y}'],"), {}),
    "lists without names": (rows("[{t:.2f}, {u}, {y}]"), {"time": 1, "inputs": 2, "outputs": 3}),
    "arrays": ("u y\n" + rows("[{u:>7} {y:>7}]"), STEP),
    "tuples in a terminal": ("millis,u,y\n" + rows("{late} -> ({ms}, {u}, {y})"), {}),
    "signs apart": ("t,u,y\n" + signs_apart(rows("{t:.2f},{u},{y}")), {}),
    "signs apart, no times": ("u,y\n" + signs_apart(rows(UNTIMED)), STEP),
    "signs apart among spaces": ("t u y\n" + signs_apart(rows("{t:.2f} {u} {y}")), {}),
    "signs apart after names": (signs_apart(rows("u={u} y={y}")), STEP),
    "semicolons end the rows": ("u,y,t;\n" + rows("{u},{y},{t:.2f};"), {}),
    "semicolons end rows among spaces": ("u y ;\n" + rows("{u} {y} ;"), STEP),
    "gzip": (gzip.compress(("millis,u,y\n" + rows(TIMED)).encode()), {}),
    "Shift-JIS": (
        ("時間(ms),電圧,ポジション\n" + rows(TIMED)).encode("cp932"),
        {"inputs": "電圧", "outputs": "ポジション", "encoding": "shift_jis"},
    ),
    "JSON lines": (rows('{{"time": "{at:%Y-%m-%dT%H:%M:%S.%f}", "u": {u}, "y": {y}}}'), {}),
}


@pytest.mark.parametrize("name", LOGS)
def test_every_layout_gives_the_experiment(read, name):
    content, options = LOGS[name]
    assert_the_experiment(read(content, **options)[0])


def test_segments_without_times_are_episodes(read):
    rollouts, _ = read(interrupted(LVM + SEGMENT, "\t{u}\t{y}", SEGMENT))
    assert rollouts.observations.ravel().tolist() == Y.tolist()
    assert (rollouts.lengths.tolist(), rollouts.dt) == ([24, 34], DT)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("timestamp,u,y\n" + rows("5{ms}000,{u},{y}"), "steps of 20,000 s; pass --time-unit"),
        ("time,u,y\n" + rows("100{ms}000,{u},{y}"), "steps of 20,000 s; pass --time-unit"),
        ("time,u,y\n" + rows("{k}000,{u},{y}"), "steps of 1,000 s; pass --time-unit"),
        ("Interval: 5000\nu,y\n" + rows(UNTIMED), "step in line 1 has no unit.*--time-unit"),
        (interrupted("u,y\n", UNTIMED, "ERR,ERR\n"), "line 27, column 'u': 'ERR' is not a number"),
        (interrupted("u,y\n", "{u} V,{y}", "5 mV,1\n"), "line 27.*unit of the others"),
        (interrupted("t,u,y\n", "{t:g} s,{u},{y}", "0.49 kg,1,1\n"), "line 27.*no unit of time"),
        ("time,u,y\n" + rows("row {k},{u},{y}"), "line 2, 'row 0 .* does not hold the numbers"),
        ("t,u,y\n" + 2 * rows("{t:.2f}0,{u},\n{t:.2f}1,,{y}"), "time goes back at line 122"),
        ("Run time u y\n" + rows("{t:.2f} {u} {y}"), "line 1 has 4 words over 3 columns"),
        (b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM", "save it with -v7"),
        (b"MATLAB 5.0 MAT-file", "cut off"),
        (gzip.compress(rows(TIMED).encode(), mtime=0)[:-20], "gzip file that is cut off"),
        ("time,u,y\n" + rows("{k},{u},{y},7"), "line 2 has 4 cells under 3"),
        ("k,u,y\n" + rows("{k},{u},{y},7"), "line 2 has 4 cells under 3"),
        ("Sample rate: 5 mhz\nu,y\n" + rows(UNTIMED), "'mhz' in line 1 may be milli or mega.*--dt"),
        ("Sampling time: 9 s\nFs: 50\nu,y\n" + rows(UNTIMED), "line 1 .*9 s.*line 2 0.02 s.*--dt"),
        ("dt: 0.02\nDelta_X: 0.5\nu,y\n" + rows(UNTIMED), "line 1 .*line 2 0.5 s.*--dt"),
        ("dt: 0.02\nFs: 5 Hz\nu,y\n" + rows(UNTIMED), "line 2 .*line 1 0.02 s.*--dt"),
    ],
    ids=lambda value: value[:25],
)
def test_what_cannot_be_known_is_asked(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_a_long_log_is_read_across_its_blocks(read):
    count = 45_000
    lines = [f'{k};{k},5;{-k};"two\nlines, {k}"\n' for k in range(count)]
    text = "t_ms;u;y;note\n" + "".join(lines)
    rollouts, _ = read(text)
    np.testing.assert_array_equal(rollouts.actions.ravel(), np.arange(count - 1) + 0.5)
    with pytest.raises(ValueError, match=f"line {2 * count + 2}, column 'u'"):
        read(text + f"{count};oops;1\n")


@pytest.mark.parametrize("words", [("False", "True"), ("OFF", "ON"), ("LOW", "HIGH")])
@pytest.mark.parametrize(
    ("header", "pattern"),
    [("u,y\n", "{u},{y}"), ("k;u;y\n", "{k};{u};{y}"), ("", '{{"u": {u}, "y": {y}}}')],
)
def test_switches_are_ones_and_zeros(read, words, header, pattern):
    lines = [pattern.format(k=k, u=words[int(U[k] > 0)], y=f"{Y[k]:.4f}") for k in range(ROWS)]
    rollouts, notes = read(header + "\n".join([*lines[:9], "Motor on", *lines[9:], ""]))
    assert rollouts.actions.ravel().tolist() == (U[:-1] > 0).tolist()
    assert rollouts.observations.ravel().tolist() == Y.tolist()
    assert f"{words[1].lower()} as 1" in notes


def test_a_column_that_is_not_found_may_be_in_another_code_page(read):
    content = ("電圧,y\n" + rows(UNTIMED)).encode("cp932")
    with pytest.raises(ValueError, match="pass the file's --encoding"):
        read(content, inputs="電圧")
    with pytest.raises(ValueError, match="not text in the --encoding utf-8"):
        read(content, encoding="utf-8")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"offset": "soon"}, "offset must be a finite number of seconds.*not 'soon'"),
        ({"offset": [0.1, None]}, "offset must be a finite number of seconds.*not None"),
        ({"encoding": "japanese"}, "encoding must be a code page"),
    ],
)
def test_bad_settings_name_the_cause(read, options, message):
    with pytest.raises(ValueError, match=message):
        read("u,y\n" + rows(UNTIMED), **options)


def test_the_command_reads_a_gzipped_log_in_another_code_page(ccf, tmp_path):
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(f"мс,u,угол\n{rows(TIMED)}".encode("cp1251")))
    flags = "--inputs u --outputs угол --time мс --time-unit ms --encoding cp1251 --out a"
    assert ccf("import", "a.csv.gz", *flags.split())[0] == 0
    assert_the_experiment(Rollouts.load("a"))
