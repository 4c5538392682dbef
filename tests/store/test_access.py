import json
import re

import boto3

import servers
from sites import ROOT, minutes


def test_the_documented_policy_lets_an_analyst_read_aggregates_and_no_reading(site, minio, monkeypatch):
    site.configure(project={"project": "harbour", "lake": f"{minio}/lake"})
    site.deliver("a", minutes("00:00", 60, 5.0)).run(at="01:05")
    page = (ROOT / "docs/tasks/operate/store-on-s3.md").read_text()
    policy = json.loads(re.search("```json(.*?)```", page, re.S)[1].replace("sensors", minio.removeprefix("s3://")))
    # MinIO has no roles, so the same statements narrow a session instead.
    for statement in policy["Statement"]:
        del statement["Principal"]
    session = boto3.client("sts", endpoint_url=servers.minio_endpoint()).assume_role(
        RoleArn="arn:aws:iam::111122223333:role/analyst", RoleSessionName="analyst", Policy=json.dumps(policy)
    )["Credentials"]
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", session["AccessKeyId"])
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", session["SecretAccessKey"])
    monkeypatch.setenv("AWS_SESSION_TOKEN", session["SessionToken"])

    assert site.rows("hourly", "mean") == [5]
    for table in ("raw", "refined"):
        refused = site.cli("query", "weather", table)
        assert (refused.status, refused.out) == (1, "")
