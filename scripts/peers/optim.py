#!/usr/bin/env python3
"""Times fusedstep's optimizers in turns with those of PyTorch, DeepSpeed and bitsandbytes.

Needs PyTorch and a built program. A peer that is not installed, or does not run, is named and left
out. A ratio is the peer's time over ours, so above 1 ours is the faster.
"""

import argparse
import sys
from pathlib import Path

import bitsandbytes_peers
import deepspeed_peers
import torch_peers
from rounds import Peer, compare, parse_arguments, write_report

# Our flags, and the peers that do the same.
CASES: dict[str, tuple[str, dict[str, Peer]]] = {
    "adamw": (
        "",
        {
            "PyTorch": torch_peers.fused("AdamW"),
            "PyTorch bare": torch_peers.BareAdamW,
            "DeepSpeed": deepspeed_peers.on_cpu("Adam", weight_decay=0.01),
        },
    ),
    "adam": (
        "--optimizer=adam",
        {
            "PyTorch": torch_peers.fused("Adam"),
            "DeepSpeed": deepspeed_peers.on_cpu("Adam", adamw_mode=False),
        },
    ),
    "amsgrad": ("--amsgrad", {"PyTorch": torch_peers.fused("AdamW", amsgrad=True)}),
    "sgd": ("--optimizer=sgd", {"PyTorch": torch_peers.fused("SGD")}),
    "momentum": (
        "--optimizer=sgd --momentum=0.9",
        {"PyTorch": torch_peers.fused("SGD", momentum=0.9)},
    ),
    "adagrad": (
        "--optimizer=adagrad",
        {"PyTorch": torch_peers.fused("Adagrad"), "DeepSpeed": deepspeed_peers.on_cpu("Adagrad")},
    ),
    "lion": (
        "--optimizer=lion",
        {
            "DeepSpeed": deepspeed_peers.on_cpu("Lion"),
            "bitsandbytes": bitsandbytes_peers.optimizer("Lion32bit"),
        },
    ),
    "lamb": ("--optimizer=lamb", {"bitsandbytes": bitsandbytes_peers.optimizer("LAMB32bit")}),
    "whole": (
        f"--grad-scale=1024 --clip-norm={torch_peers.CLIP_NORM} --copy=bf16",
        {
            "documented": torch_peers.whole_as_documented,
            "folded": torch_peers.whole_folded(by_dot=False),
            "folded, dot": torch_peers.whole_folded(by_dot=True),
        },
    ),
    "bf16": ("--state=bf16", {"PyTorch bf16": torch_peers.fused_bf16}),
    "int8": (
        "--state=int8",
        {
            "PyTorch fp32": torch_peers.fused("AdamW"),
            "bitsandbytes": bitsandbytes_peers.optimizer("AdamW8bit"),
        },
    ),
}


def case_name(text: str) -> str:
    if text not in CASES:
        raise argparse.ArgumentTypeError(f"unknown case '{text}'; choose from {', '.join(CASES)}")
    return text


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "cases", nargs="*", type=case_name, help=f"of {', '.join(CASES)} (default: all)"
    )
    parser.add_argument("--out", type=Path, help="write a report there, with the peers' times")
    arguments = parse_arguments(parser)
    if arguments.out and (arguments.out.is_dir() or not arguments.out.parent.is_dir()):
        parser.error(f"cannot write {arguments.out}")
    ran = [
        compare(arguments, name, CASES[name][0].split(), CASES[name][1])
        for name in arguments.cases or CASES
    ]
    if arguments.out and any(ran):
        write_report(arguments.out, [report for report in ran if report])
    return 0 if all(ran) else 4


if __name__ == "__main__":
    sys.exit(main())
