"""The command line: a module per command, in a folder per panel of `--help`. All the work is done by `api`."""

from .app import add, app, main
from .look import explain, metrics, query, status
from .mend import acknowledge, approve, correct, decide, device, readmit, retract, review, visit
from .operate import maintenance, run, serve, up
from .share import export, files, plot, registry, release
from .start import init, inspect, plan, suggest

__all__ = ["app", "main"]

# In the order of `--help`.
add("Start", init.init, inspect.inspect, suggest.suggest, plan.plan)
add("Run", run.run, up.up, serve.serve, serve.commands, up.demo)
add("Look", status.status, query.query, query.resample, query.diff, explain.explain, metrics.metrics)
add("Mend", decide.decide, retract.retract, retract.reread, device.commands, review.review)
add("Mend", correct.correct, visit.commands, approve.approve, approve.reopen)
add("Mend", acknowledge.acknowledge, readmit.readmit)
add("Share", plot.plot, plot.report, export.export, export.schema)
add("Publish", release.commands, registry.commands, files.commands)
add("Keep up", maintenance.compact, maintenance.expire, maintenance.verify, maintenance.repair)
