#!/usr/bin/env python3
"""Fails if the PTX in the given files could round otherwise than a CPU, or moves data too slowly.

It reads the PTX of the plain CUDA launcher and that of Kokkos::Cuda alike.
"""

import argparse
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

FUNCTION = re.compile(r"^(?:\.\w+ )*\.(?:entry|func)\s+(?:\([^)]*\)\s*)?([\w$]+)", re.MULTILINE)
# Inline assembly can put several instructions on a line.
INSTRUCTION = re.compile(r"(?:^|[{;])[ \t]*(?:@!?%?\w+\s+)?([a-z]\w*(?:\.[\w:]+)+)\s", re.MULTILINE)
FLOAT = r"b?f(16|32|64)(x2)?$"

# Each finds instructions that no function may have.
FORBIDDEN = {
    "is approximate": re.compile(r"\.(approx|full)\b"),
    "flushes subnormals": re.compile(r"\.ftz\b"),
    # Without a rounding mode, the assembler may fuse it with a neighbour.
    "may be contracted": re.compile(rf"^(add|sub|mul|mad)\.(sat\.)?{FLOAT}"),
    "adds in no fixed order": re.compile(rf"^(w?mma|wgmma|tcgen05)\.|^(atom|red)\..*\.{FLOAT}"),
}
FUSED = re.compile(rf"^(fma|mad)\..*{FLOAT}")
WIDE_ARITHMETIC = re.compile(r"^(add|sub|mul|fma|div|rcp|sqrt)\..*f64$")
DELIBERATE_FMA = "fma.rn.f32"

# These find kernels by their names: the launcher's entry, and then the body.
ENTRY = r"\b(warp_per_item|block_per_item|WarpPerItem|TeamOfWarps|BlockPerItem)<[\w:]*"
FP32_UPDATE = re.compile(ENTRY + r"UpdateBody<[\w:]+<float\b")
FP32_WEIGHTS = re.compile(ENTRY + r"UpdateBody<.*StorageOf<\([\w:]+\)0, ")
FP32_CODEC = re.compile(
    ENTRY + r"(Encode|Reduce|Decode)Body<[\w:]+(<[^<>]*>)?, "
    r"[\w:]*(float|PlainValues<float|MixedValues)>"
)
GEMM = re.compile(ENTRY + r"TiledGemmBody<")
KINDS = {"update": (FP32_UPDATE, FP32_WEIGHTS), "codec": (FP32_CODEC,), "gemm": (GEMM,)}

# A kernel with such a name has the fault unless it has such an instruction.
REQUIRED = (
    (FP32_WEIGHTS, r"^ld\..*(v4\.\w32|v2\.\w64)$", "no ld moves 16 bytes"),
    (FP32_WEIGHTS, r"^st\..*(v4\.\w32|v2\.\w64)$", "no st moves 16 bytes"),
    (GEMM, r"^ld\.shared\b.*(v4\.\w32|v2\.\w64)$", "no ld moves 16 bytes of shared memory"),
    (GEMM, r"^st\.shared\b", "nothing is stored in shared memory"),
    (GEMM, r"^bar(rier)?\.(cta\.)?sync\b", "the block has no barrier"),
    (GEMM, re.escape(DELIBERATE_FMA), "no multiply-add is fused"),
)


def functions_in(ptx: str) -> Iterator[tuple[str, set[str]]]:
    """Each function's name, as C++ has it, and its instructions."""
    parts = FUNCTION.split(ptx)[1:]
    names = subprocess.run(
        ["c++filt", "--no-recurse-limit"],
        input="\n".join(parts[::2]),
        capture_output=True,
        text=True,
        check=True,
    ).stdout.splitlines()
    for name, body in zip(names, parts[1::2], strict=True):
        yield name, set(INSTRUCTION.findall(body))


def faults_in(name: str, instructions: set[str]) -> Iterator[str]:
    rules = {**FORBIDDEN, "is fused": FUSED}
    suspects = set(instructions)
    if GEMM.search(name):
        suspects.discard(DELIBERATE_FMA)
        rules["shows that the sums are not in registers"] = re.compile(r"^(ld|st)\.local\b")
    if any(kernel.search(name) for kernel in (FP32_UPDATE, FP32_CODEC, GEMM)):
        rules["is fp64 in an fp32 kernel"] = WIDE_ARITHMETIC
    for fault, pattern in rules.items():
        yield from (f"{one} {fault}" for one in sorted(suspects) if pattern.search(one))
    for kernel, wanted, fault in REQUIRED:
        if kernel.search(name) and not any(re.search(wanted, one) for one in instructions):
            yield fault


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE.ptx")
    parser.add_argument(
        "--expect",
        action="append",
        choices=KINDS,
        help="a kind of kernel that the files must hold; repeat it for several (default: all)",
    )
    options = parser.parse_args()

    functions, faults = [], []
    for path in options.files:
        try:
            found = list(functions_in(path.read_text(encoding="utf-8")))
        except (OSError, UnicodeDecodeError) as error:
            parser.error(f"cannot check {path}: {error}")
        if not any(instructions for _, instructions in found):
            faults.append(f"{path} holds no code")
        functions += found
    faults += [f"{fault}, in {name}" for name, body in functions for fault in faults_in(name, body)]
    faults += [
        f"no {kind} kernel is named like {pattern.pattern}, so none was checked"
        for kind in options.expect or KINDS
        for pattern in KINDS[kind]
        if not any(pattern.search(name) for name, _ in functions)
    ]
    for fault in faults:
        print(f"check_ptx: {fault}", file=sys.stderr)
    print(f"{len(functions)} functions in PTX, {len(faults)} faults")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
