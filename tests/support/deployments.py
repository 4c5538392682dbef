"""A site's Dagster definitions, run in this process."""

import re
from contextlib import contextmanager
from urllib.parse import unquote

import dagster as dg
import yaml

from sensorlake.assets import build_definitions
from sensorlake.resources import ClockResource, LakeResource
from sites import SIGNED, Site, at

CHANNELS = {"temp": {"unit": "degC", "checks": {"range": {"suspect": [0, 30], "fail": [-40, 50]}}}}
MORNING = {"start": "2026-03-01T09:00:00Z", "end": "2026-03-01T13:00:00Z", "day_timezone": "-05:00"}
HOURS = [f"2026-03-01-{hour:02}:00" for hour in range(9, 13)]
_DEFINITIONS = {}


@contextmanager
def deployed(folder, **dataset):
    """A campaign of four hours, a day later. Its readings pass, are suspect, fail and are missing, in that order."""
    site = Site(folder, **{"channels": CHANNELS} | MORNING | dataset)
    site.now = at("1 00:00")
    site.deliver("a", [("09:00", 10), ("10:00", 35), ("11:00", 99)])
    with dg.DagsterInstance.ephemeral() as instance:
        yield Deployment(site, instance)


class Deployment:
    def __init__(self, site, instance):
        self.site, self.instance, self.cursors, self.reason = site, instance, {}, None
        # Runs and ticks are given their folder, so tests that begin with the same settings can share definitions.
        if (settings := (site.folder / "sensorlake.yaml").read_text()) not in _DEFINITIONS:
            _DEFINITIONS[settings] = build_definitions(site.folder)
        self.definitions = _DEFINITIONS[settings]

    def reload(self):
        self.definitions = build_definitions(self.site.folder)

    @property
    def resources(self):
        clock = ClockResource(fixed=self.site.now.isoformat())
        return {"lake": LakeResource(directory=str(self.site.folder), clock=clock)}

    def execute(self, job, config=None, **options):
        job = self.definitions.resolve_job_def(job)
        return job.execute_in_process(config, self.instance, resources=self.resources, **options)

    def tick(self, sensor):
        """The runs that a sensor asks for. Why it asks for none is kept as `reason`."""
        options = {"cursor": self.cursors.get(sensor), "resources": self.resources, "definitions": self.definitions}
        with dg.build_sensor_context(self.instance, **options) as context:
            result = self.definitions.resolve_sensor_def(sensor).evaluate_tick(context)
        self.cursors[sensor], self.reason = result.cursor, result.skip_message
        return result.run_requests

    def follow(self, sensor):
        """Runs what a sensor asks for, and gives each job with whether it succeeded."""
        ran = [(each, self.execute(each.job_name, tags=each.tags, raise_on_error=False)) for each in self.tick(sensor)]
        return [(request.job_name, result.success) for request, result in ran]

    def mirror(self):
        """How many partitions `outside_commits` reports until none is left."""
        n, left = 0, None
        while left != "0":
            self.tick("outside_commits")
            reported, left = re.fullmatch(r"weather: Reported (\d+) part\w+; (\S+) .*", self.reason).groups()
            n += int(reported)
        return n

    def launch(self, description):
        """Follows the first link to a job in a check's description, and signs its form."""
        job, config = re.search(r"\]\(/guess/(\w+)/playground(?:/setup\?config=([^)]*))?\)", description).groups()
        config = yaml.safe_load(unquote(config or "ops: {}"))
        for op in config["ops"].values():
            op["config"] |= SIGNED
        return self.execute(job, config)

    def metadata(self, asset, partition=None):
        wanted = dg.AssetRecordsFilter(dg.AssetKey(["weather", asset]), partition and [partition])
        record = self.instance.fetch_materializations(wanted, limit=1).records[0]
        return {name: value.value for name, value in record.asset_materialization.metadata.items()}

    def materialized(self, asset):
        return sorted(self.instance.get_materialized_partitions(dg.AssetKey(["weather", asset])))

    def checks(self, asset, name):
        """By partition: True, the severity of a failure, or "Skipped"."""
        key = dg.AssetCheckKey(dg.AssetKey(["weather", asset]), name)
        history = self.instance.event_log_storage.get_asset_check_execution_history(key, limit=5000)
        return {
            one.partition: "Skipped" if one.status.name == "PLANNED" else verdict(one.evaluation)
            for one in reversed(history)
            if one.partition
        }

    def shown(self, asset, name, group="weather"):
        """A check's last result, if the UI shows it: it must be of the asset's last materialization."""
        key = dg.AssetKey([group, asset])
        record = self.instance.get_latest_asset_check_evaluation_record(dg.AssetCheckKey(key, name))
        made = self.instance.fetch_materializations(key, limit=1).records
        if not record or record.status.name == "PLANNED":
            return None
        target = record.evaluation.target_materialization_data
        return record.evaluation if not made or (target and target.storage_id == made[0].storage_id) else None

    @property
    def n_events(self):
        return self.instance.event_log_storage.get_maximum_record_id()


def verdict(evaluation):
    return evaluation.passed or evaluation.severity.name
