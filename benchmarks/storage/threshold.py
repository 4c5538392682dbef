"""A new threshold that moves a seventh of a year's hours, beside one that moves them all."""

import shutil
from functools import partial
from pathlib import Path

import sensorlake

from .. import workload
from ..measure import Cost, report, side_by_side

DEVICES, DAYS, _BAR = 10, 365, 1.3
_END = DAYS * 1440
# The warmest hours of each day lie above the first, and every reading above the second.
_LIMITS = {"some": [-3, 17.02], "all": [-10, -5]}


def main(scratch: Path) -> None:
    base = workload.project(scratch / "base", "10m")
    workload.deliver(base, DEVICES, 0, _END, every=10)
    workload.run(base, _END)

    def moved(name: str) -> Cost:
        shutil.rmtree(scratch / name, ignore_errors=True)
        settings = shutil.copytree(base, scratch / name) / "sensorlake.yaml"
        settings.write_text(settings.read_text().replace(str(workload.bounds("temp")[0]), str(_LIMITS[name])))
        return workload.run(scratch / name, _END)

    some, every = (cost.seconds for cost in side_by_side({name: partial(moved, name) for name in _LIMITS}).values())
    cutoffs = sensorlake.open(scratch / "some").query("weather", "hourly", sid="dev0000", channel="temp")["cutoff"]
    share = (cutoffs > sensorlake.open(base).query("weather", "commits")["commit"].max()).mean()
    figure = f"{some / every:.2f} times ({some:.1f} s)"
    report(
        f"a threshold that moves {share:.0%} of the hours, against all",
        figure,
        f"at most {_BAR}",
        holds=some <= _BAR * every,
    )
    many, few = (sum(path.is_file() for path in (scratch / name).glob("lake/lake_*/**/*")) for name in _LIMITS)
    report("its files", f"{many / few:.2f} times ({many:,})", "no more", holds=many <= few)
