"""accept under mpirun, when a host goes. These mostly wait, so other tests may run beside them."""

import pytest
from fleet import command, five_hosts, with_mishap


@pytest.mark.parametrize("mishap", ["unplug", "kill"])
def test_a_lost_rank_does_not_cost_the_others_results(program, mishap):
    words = command(program, "--timeout=30", under_mpirun=True)
    with five_hosts(program) as cluster:
        # mpirun may never end.
        with_mishap(cluster, words, lambda: getattr(cluster, mishap)("new04"))
    report = program.read_report()
    assert report["fleet"]["silent"] == "new04"
    assert [case["status"] for case in report["cases"][:5]] == ["ok"] * 5
