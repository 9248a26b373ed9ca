"""The released case ids and digests, on two ranks."""

import pytest
from pinned import cases_of, listed_ids, pinned

CASES = pinned("cases")["two_ranks"]
PLAN_IDS = pinned("plan_ids")["two_ranks"]


@pytest.mark.parametrize("line", CASES)
def test_each_flag_gives_its_id_and_digest(program, line):
    if line.startswith("checkpoint"):
        program.require_hdf5()
    assert cases_of(program, line, ranks=2) == CASES[line]


@pytest.mark.parametrize("line", PLAN_IDS)
def test_a_shipped_plan_keeps_its_cases(program, line):
    assert set(listed_ids(program, line, ranks=2)) >= set(PLAN_IDS[line])
