"""A real `sensorlake up`, on loopback."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import time
import urllib.request

from servers import free_port

_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def eventually(condition, what, seconds=240):
    """The first true value of the condition. The limit only keeps a broken build from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"never happened: {what}"
        time.sleep(0.5)
    return value


class Up:
    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self.url, self.log = f"http://127.0.0.1:{self.port}", folder / "up.log"

    def __enter__(self):
        command = [sys.executable, "-m", "sensorlake", "-C", self.folder, "up", "--port", str(self.port)]
        with open(self.log, "wb") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True)
        eventually(lambda: "is up at" in self.log.read_text() or self.process.poll() is not None, "up starts")
        assert self.process.poll() is None, self.log.read_text()
        return self

    def __exit__(self, *error):
        self.kill()

    def kill(self):
        """Ends every process of it at once, as a power cut would."""
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def graphql(self, query):
        body, headers = json.dumps({"query": query}).encode(), {"Content-Type": "application/json"}
        with _DIRECT.open(urllib.request.Request(f"{self.url}/graphql", body, headers), timeout=120) as reply:
            return json.load(reply)["data"]

    def runs(self):
        found = self.graphql("{runsOrError {... on Runs {results {jobName status tags {key value}}}}}")["runsOrError"]
        return [run | {"tags": {tag["key"]: tag["value"] for tag in run["tags"]}} for run in found["results"]]

    def is_running(self, group):
        """Whether one of a group's own jobs is queued or under way."""
        theirs = {run["status"] for run in self.runs() if run["jobName"].startswith(f"{group}_")}
        return bool(theirs - {"SUCCESS", "FAILURE", "CANCELED"})

    def backfills(self):
        found = self.graphql("{partitionBackfillsOrError {... on PartitionBackfills {results {status}}}}")
        return [each["status"] for each in found["partitionBackfillsOrError"]["results"]]

    def hours_by_result(self, asset, check):
        """The first hour of each stretch in which one of the weather assets' checks has one result, with that."""
        node = f'assetNodeOrError(assetKey: {{path: ["weather", "{asset}"]}})'
        ranges = "partitionStatuses {... on AssetCheckTimePartitionStatuses {ranges {startKey status}}}"
        checks = "assetChecksOrError {... on AssetChecks {checks {name " + ranges + "}}}"
        found = self.graphql("{" + node + "{... on AssetNode {" + checks + "}}}")["assetNodeOrError"]
        statuses = [each for each in found.get("assetChecksOrError", {}).get("checks", []) if each["name"] == check]
        return {
            one["startKey"]: one["status"] for each in statuses for one in each["partitionStatuses"].get("ranges", [])
        }

    def materialized(self, asset, group="weather"):
        """The partitions of an asset that Dagster has heard of."""
        node = f'assetNodeOrError(assetKey: {{path: ["{group}", "{asset}"]}})'
        query = "{" + node + "{... on AssetNode {assetMaterializations {partition}}}}"
        return {each["partition"] for each in self.graphql(query)["assetNodeOrError"].get("assetMaterializations", [])}
