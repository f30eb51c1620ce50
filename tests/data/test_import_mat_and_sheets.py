"""Logs in MAT files and spreadsheets."""

import zipfile
from datetime import datetime, timedelta

import numpy as np
import pytest
from scipy.io import savemat

from logs import DT, T, U, Y, assert_the_experiment


@pytest.mark.parametrize(
    ("variables", "options", "saving"),
    [
        ({"time": T, "u": U, "y": Y, "gain": 3, "A": np.eye(2), "note": "hi"}, {}, {}),
        ({"u": U[:, None], "y": Y[:, None], "Ts": DT}, {}, {"do_compression": True}),
        (
            {"A": U, "B": Y, "Tinterval": DT, "Tstart": 0},
            {"inputs": "A", "outputs": "B"},
            {"format": "4"},
        ),
        ({"data": np.c_[T, U, Y]}, {"time": 1, "inputs": 2, "outputs": "data_3"}, {}),
        (
            {
                "out": {
                    "tout": T,
                    "signals": [{"label": "u", "values": U}, {"label": "y", "values": Y}],
                }
            },
            {},
            {},
        ),
        ({"a": {"t": T, "x": U}, "b": {"t": T, "x": Y}}, {"inputs": "a.x", "outputs": "b.x"}, {}),
        ({"run": {"t": T, "u": U, "y": Y, "Name": 5}}, {"inputs": "run.u"}, {}),
        ({"u": {"time": T, "signals": {"values": U, "label": ""}}, "y": {"Data": Y}}, {}, {}),
        ({"log": [{"t": t, "u": u, "y": y} for t, u, y in zip(T, U, Y, strict=True)]}, {}, {}),
        ({"X": {"Unit": "s", "Data": T}, "Y": {"Name": "y", "Data": Y}, "u": U}, {}, {}),
    ],
)
def test_mat_files(read, tmp_path, variables, options, saving):
    savemat(tmp_path / "log.mat", variables, **saving)
    assert_the_experiment(read(None, "log.mat", **options)[0])


def write_sheets(path, sheets):
    """The least that makes an OpenDocument spreadsheet."""

    def cell(value):
        kind = {str: "string", datetime: "date"}.get(type(value), "float")
        key = "value" if kind == "float" else f"{kind}-value"
        text = value.isoformat() if kind == "date" else value
        return f'<table:table-cell office:value-type="{kind}" office:{key}="{text}"/>'

    tables = "".join(
        f'<table:table table:name="{name}">'
        + "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in table)
        + "</table:table>"
        for name, table in sheets.items()
    )
    with zipfile.ZipFile(path, "w") as file:
        file.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        file.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        file.writestr("content.xml", f"<office:spreadsheet>{tables}</office:spreadsheet>")


@pytest.mark.parametrize("dated", [False, True])
def test_a_spreadsheets_table_is_found_on_any_sheet(read, tmp_path, dated):
    times = [datetime(2026, 3, 4) + timedelta(seconds=t) for t in T] if dated else T
    table = [["Rig 3"], ["time", "u", "y"], *zip(times, U, Y, strict=True)]
    write_sheets(tmp_path / "log.ods", {"Notes": [["u", "volts"], ["gain", 3]], "Run": table})
    rollouts, notes = read(None, "log.ods")
    assert_the_experiment(rollouts)
    assert "sheet 'Run'" in notes
