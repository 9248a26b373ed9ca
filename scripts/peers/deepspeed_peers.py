"""DeepSpeed's CPU optimizers. It compiles each on first use, which needs a compiler and ninja."""

import contextlib
import importlib
import sys
from typing import Any

from rounds import Params, Peer, Step


def on_cpu(rule: str, **settings: Any) -> Peer:
    """DeepSpeedCPUAdam, DeepSpeedCPUAdagrad or DeepSpeedCPULion, by the end of its name."""

    def build(params: Params) -> Step:
        # DeepSpeed would find this out only after compiling.
        if params[0].device.type != "cpu":
            raise ValueError("it takes only parameters on a CPU")
        with contextlib.redirect_stdout(sys.stderr):
            module = importlib.import_module(f"deepspeed.ops.{rule.lower()}")
            step: Step = getattr(module, f"DeepSpeedCPU{rule}")(params, **settings).step
        return step

    return build
