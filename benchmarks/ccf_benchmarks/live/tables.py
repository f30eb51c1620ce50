"""The tables of `ccf-bench live`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial

from ccf_agents.data.wording import counted
from ccf_benchmarks.ledger import Ledger
from ccf_benchmarks.live.on_the_envs import WORLDS, alarms_and_export
from ccf_benchmarks.live.on_the_rig import faults_and_errors, in_real_time
from ccf_benchmarks.live.trials import FAULTS
from ccf_benchmarks.speed.rows import Row
from ccf_benchmarks.sweep.worlds import PENDULUM


def rig_rows(ledger: Ledger, seeds: range) -> Iterator[Row]:
    results = [ledger.get(f"rig seed={seed}", partial(faults_and_errors, seed)) for seed in seeds]
    worst = {name: max(each[name] for each in results) for name in results[0]}
    for name in FAULTS:
        yield Row(f"{name}: faulty frames until the status changes", worst[name], "frames", 10)
    yield Row("error at the goal", worst["plain"], "pixels")
    yield Row("after any of those faults", worst["recovered"], "pixels")
    yield Row("with the light dimmed by 20%", worst["dimmed"], "pixels", 1)
    yield Row("with 100 ms of latency, given", worst["latency given"], "pixels", 1)
    yield Row("with 100 ms of latency, not allowed for", worst["latency ignored"], "pixels")


def env_rows(ledger: Ledger, labels: Sequence[str]) -> Iterator[Row]:
    results = [ledger.get(label, partial(alarms_and_export, WORLDS[label])) for label in labels]
    alarms = sum((Counter(each["alarms"]) for each in results), Counter[str]())
    yield Row(
        f"healthy steps, on {counted(len(results), 'env')}",
        sum(r["steps"] for r in results),
        "steps",
    )
    yield Row(f"not ok{_listed(alarms)}", alarms.total(), "steps")
    rates = {
        label: 1000 * sum(each["alarms"].values()) / each["steps"]
        for label, each in zip(labels, results, strict=True)
    }
    if ours := [rate for label, rate in rates.items() if label != PENDULUM]:
        yield Row("on the worst of ccf-gym's own envs", max(ours), "in 1,000", 1)
    if PENDULUM in rates:
        yield Row(f"on {PENDULUM}", rates[PENDULUM], "in 1,000", 1)
    if linear := [each for each in results if "cost" in each]:
        cost = 100 * (max(each["cost"] for each in linear) - 1)
        yield Row(f"C's cost above the agent's, worst of {len(linear)} linear envs", cost, "%", 5)
        for real in ("double", "float"):
            most = max(each[real] for each in linear)
            yield Row(
                f"C in {real} against its Python twin, worst step", most, "of the input", 1e-4
            )


def real_time_rows(ledger: Ledger, seconds: float) -> Iterator[Row]:
    run = ledger.get(f"real time seconds={seconds:g}", partial(in_real_time, seconds))
    yield Row(f"steps{_listed(Counter(run['statuses']))}", run["steps"], "steps")
    yield Row("missed deadlines", 100 * run["missed"] / run["steps"], "%", 1)
    yield Row("memory's growth after the first tenth", run["growth"], "MB")
    yield Row("CPU time", 100 * run["core"], "% of a core")
    yield Row("latency that the probe measured", 1000 * run["latency"], "ms")
    yield Row("error at the goal, 99% of the time", run["error"], "pixels", 1)
    yield Row("logged, the probe included", run["logged"], "transitions")


def _listed(counts: Counter[str]) -> str:
    parts = ", ".join(f"{count:,} {name}" for name, count in counts.most_common())
    return f" ({parts})" if parts else ""
