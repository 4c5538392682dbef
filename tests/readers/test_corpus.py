"""Real files give the facts that were computed from them independently."""

import json

import pytest

from sites import SHARED, cli, needs_samples

pytestmark = needs_samples
EXPECTED = SHARED / "corpus" / "EXPECTED.json"
FILES = json.loads(EXPECTED.read_text())["files"] if EXPECTED.exists() else {}
USCRN = ["columns=[station, date, time]", "missing=[-99]"]
SETTINGS = {
    "noaa-other/CRNS0101-05-2019-AZ_Tucson_11_W.txt": USCRN,
    "noaa-other/CRN_with_problems.txt": USCRN,
    "noaa-other/surfrad-slv16001.dat": ["columns=[year, doy, month, day, hour, minute]"],
    "nrel-midc/SRML-day-EUPO1801.txt": ["columns=[doy, hhmm, 1000]", "year=2018", "skip=1"],
}


@pytest.mark.parametrize("name", FILES)
def test_a_real_file_gives_its_facts(name):
    expected, column = FILES[name], FILES[name]["column"]
    settings = [f"--set={setting}" for setting in SETTINGS.get(name, ())]

    done = cli("inspect", SHARED / "corpus" / name, "--timezone", "UTC", "--format", "json", *settings)

    assert done.status == 0, done.err
    facts = json.loads(done.out)
    assert (facts["rows"], facts["rejected"]) == (expected["data_rows"], 0)
    assert [facts[edge] for edge in ("earliest", "latest")] == [
        expected[edge].removesuffix("Z") + "Z" for edge in ("earliest", "latest")
    ]
    found = facts["columns"][column["index"]]
    assert found["name"] == (column["header"] or found["name"]).strip()
    assert found["unit"] == (column["unit"] and column["unit"].strip("[]"))
    assert (found["count"], found["min"], found["max"]) == (column["non_missing"], column["min"], column["max"])
    assert found["sum"] == pytest.approx(column["sum"], rel=1e-12)
