#!/usr/bin/env python3
"""Fails if the PTX in the given files could round otherwise than a CPU, or streams too slowly."""

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

FUNCTION = re.compile(r"^(?:\.\w+ )*\.(?:entry|func)\s+(?:\([^)]*\)\s*)?([\w$]+)", re.MULTILINE)
INSTRUCTION = re.compile(r"^\s*(?:@!?%\w+\s+)?([a-z]\w*(?:\.[\w:]+)+)\s", re.MULTILINE)

# Each finds instructions that no function may have.
FORBIDDEN = {
    "is approximate": re.compile(r"\.(approx|full)\b"),
    "flushes subnormals": re.compile(r"\.ftz\b"),
    # Without a rounding mode, the assembler may fuse it with a neighbour.
    "may be contracted": re.compile(r"^(add|sub|mul|mad)\.f(32|64)$"),
}
FUSED = re.compile(r"^(fma|mad)\..*f(32|64)$")
WIDE_ARITHMETIC = re.compile(r"^(add|sub|mul|fma|div|rcp|sqrt)\..*f64$")
WIDE_ACCESS = {kind: re.compile(rf"^{kind}\..*(v4\.\w32|v2\.\w64)$") for kind in ("ld", "st")}

# These find kernels by their names.
MAY_FUSE = re.compile(r"GemmBody")
FP32_UPDATE = re.compile(r"UpdateBody<[\w:]+<float\b")
FP32_CODEC = re.compile(
    r"(Encode|Reduce|Decode)Body<[\w:]+(<[^<>]*>)?, [\w:]*(float|PlainValues<float|MixedValues)>"
)
FP32_WEIGHTS = re.compile(r"UpdateBody<.*StorageOf<\([\w:]+\)0, ")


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
    rules = dict(FORBIDDEN)
    if not MAY_FUSE.search(name):
        rules["is fused"] = FUSED
    if FP32_UPDATE.search(name) or FP32_CODEC.search(name):
        rules["is fp64 in an fp32 kernel"] = WIDE_ARITHMETIC
    for fault, pattern in rules.items():
        yield from (f"{one} {fault}" for one in sorted(instructions) if pattern.search(one))
    for kind, pattern in WIDE_ACCESS.items() if FP32_WEIGHTS.search(name) else ():
        if not any(pattern.search(one) for one in instructions):
            yield f"no {kind} moves 16 bytes"


def main(paths: list[str]) -> int:
    functions = [f for path in paths for f in functions_in(Path(path).read_text(encoding="utf-8"))]
    faults = [f"{fault}, in {name}" for name, body in functions for fault in faults_in(name, body)]
    for pattern in (FP32_UPDATE, FP32_CODEC, FP32_WEIGHTS):
        if not any(pattern.search(name) for name, _ in functions):
            faults.append(f"no kernel is named like {pattern.pattern}, so none was checked")
    for fault in faults:
        print(f"check_ptx: {fault}", file=sys.stderr)
    print(f"{len(functions)} functions in PTX, {len(faults)} faults")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
