"""The released case ids and digests, on one rank."""

import pytest
from conftest import FASHION
from pinned import cases_of, digests_by_id, listed_ids, pinned

CASES = pinned("cases")["alone"]
PLAN_IDS = pinned("plan_ids")["alone"]


@pytest.mark.parametrize("line", CASES)
def test_each_flag_gives_its_id_and_digest(program, line):
    if line.startswith("checkpoint") or "--checkpoint-dir" in line:
        program.require_hdf5()
    assert cases_of(program, line) == CASES[line]


@pytest.mark.parametrize("line", PLAN_IDS)
def test_a_shipped_plan_keeps_its_cases(program, line):
    assert set(listed_ids(program, line)) >= set(PLAN_IDS[line])


@pytest.mark.skipif(not FASHION.is_dir(), reason="dataset-fashion-mnist is not installed")
def test_verify_keeps_the_published_digests(program):
    program.run("verify", "--simd=portable", "--device=cpu", "--out=report.json")
    assert digests_by_id(program.read_report()).items() >= pinned("verify_digests").items()
