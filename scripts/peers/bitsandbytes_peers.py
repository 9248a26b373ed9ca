"""The optimizers of bitsandbytes."""

import importlib

from rounds import Params, Peer, Step


def optimizer(name: str) -> Peer:
    """The `step()` of a class of bitsandbytes.optim."""

    def build(params: Params) -> Step:
        step: Step = getattr(importlib.import_module("bitsandbytes.optim"), name)(params).step
        return step

    return build
