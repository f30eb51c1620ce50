import pytest

from ccf_agents.cli import main
from ccf_benchmarks.speed.envs import measure_envs
from ccf_gym import ENV_IDS


def test_ccf_envs_lists_and_filters(capsys):
    main(["envs", "--ids"])
    assert tuple(capsys.readouterr().out.split()) == ENV_IDS
    main(["envs", "M4D2"])
    _, row = capsys.readouterr().out.splitlines()
    assert row.split()[:6] == ["CCF-Chain-m4d2-v0", "8", "2", "50", "state,", "position"]
    with pytest.raises(SystemExit):
        main(["envs", "walker"])
    assert "no id contains 'walker'" in capsys.readouterr().err


def test_speed_rows_count_frames_beside_their_peers():
    ticks = iter(range(1000))  # every call seems to take one second
    rows = measure_envs(seconds=1, env_ids=["CCF-Docking-v0"], clock=lambda: next(ticks))
    assert [(row.what, row.value, row.at_least) for row in rows] == [
        ("CCF-Docking-v0, 1 x 64x64", 1, 5_000),
        ("peer: Pendulum-v1, rendered, 1 x 500x500", 1, None),
        ("peer: copy of the frame, 1 x 64x64", 1, None),
        ("CCF-Docking-v0, 256 x 64x64", 256, 25_000),
        ("peer: copy of the frames, 256 x 64x64", 256, None),
    ]
