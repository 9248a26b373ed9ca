"""ReFrame checks of an installed fusedstep.

reframe -c reframe_checks.py -r [-S program=PATH] [-S num_tasks=N]
"""

import json
import shlex
from pathlib import Path
from typing import Any

import reframe as rfm
import reframe.utility.sanity as sn
from reframe.core.builtins import parameter, run_before, sanity_function, variable


@rfm.simple_test
class FusedstepCheck(rfm.RunOnlyRegressionTest):
    """Each case must be right. Its time and share of the limit are for a site's `reference`."""

    command = parameter(["verify", "optim", "comm"])
    program = variable(str, value="fusedstep")
    model = variable(str, value="resnet50")
    message = variable(str, value="64M")
    valid_systems = ["*"]  # noqa: RUF012
    valid_prog_environs = ["*"]  # noqa: RUF012
    time_limit = "20m"

    @run_before("run")
    def choose_command(self) -> None:
        flags = {
            "optim": ["--model", self.model],
            "comm": ["--bytes", self.message, "--codec", "int8"],
        }
        words = [self.command, *flags.get(self.command, []), "--out", "report.json"]
        self.executable = shlex.quote(self.program)
        self.executable_opts = [shlex.quote(word) for word in words]
        self.keep_files = ["report.json"]

    def cases(self) -> Any:
        return json.loads((Path(self.stagedir) / "report.json").read_text())["cases"]

    @sanity_function
    def every_case_is_right(self) -> Any:
        sn.evaluate(sn.assert_eq(self.job.exitcode, 0, "fusedstep ended with {0}"))
        return sn.assert_eq({case["status"] for case in self.cases()} - {"skipped"}, {"ok"})

    @run_before("performance")
    def name_figures(self) -> None:
        if self.command == "verify":
            return
        metrics = self.cases()[0]["metrics"]
        self.perf_variables = {
            name: sn.make_performance_function(
                sn.defer(metrics[name]["value"]), metrics[name]["unit"]
            )
            for name in ("time", "bandwidth", "limit_share")
        }
