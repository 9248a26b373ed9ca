#!/usr/bin/env python3
"""Compiles with nvcc each file that a Kokkos with CUDA would send to it.

Usage: compile_for_kokkos_cuda.py BUILD_FOLDER PTX_FOLDER

The build folder has been configured against scripts/cmake/kokkos_stand_in. Each file gets the flags
of its compile command, as Kokkos's nvcc_wrapper would pass them on. The PTX of the files of kernels
is written to the other folder.
"""

import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from remember import output_of, remembered

FOR_NVCC = ("-D", "-I", "-O", "-std=", "-arch=", "-extended-lambda", "--fmad=", "--expt-")
FOR_THE_HOST = ("-f", "-m", "-pthread")
WITH_A_VALUE = ("-isystem", "-include")
STRICT = ("-Werror=cross-execution-space-call", "-Werror=all-warnings")


def nvcc_command(command: str, source: str) -> list[str]:
    nvcc = ["nvcc", "-x", "cu", *STRICT]
    words = iter(shlex.split(command))
    for word in words:
        if word in WITH_A_VALUE:
            nvcc += [word, next(words)]
        elif word.startswith(FOR_NVCC):
            nvcc.append(word)
        elif word.startswith(FOR_THE_HOST):
            nvcc.append(f"-Xcompiler={word}")
    # nvcc takes one level of optimisation, so nvcc_wrapper passes on only the last.
    levels = [word for word in nvcc if word.startswith("-O")]
    return [*(word for word in nvcc if word not in levels), *levels[-1:], source]


def holds_kernels(entry: dict[str, str]) -> bool:
    return "-DFUSEDSTEP_KOKKOS_DEVICE" in entry["command"]


def compiles(entry: dict[str, str], ptx_folder: Path, version: bytes) -> bool:
    target = entry["command"].split("CMakeFiles/")[1].split(".dir/")[0]
    print(f"nvcc {target}", flush=True)
    nvcc = nvcc_command(entry["command"], entry["file"])
    # The plain CUDA launcher's build assembles the same kernel bodies, so their PTX is enough here.
    ptx = ptx_folder / f"{target}.ptx"
    check = [*nvcc, "-c", "-o", os.devnull]
    if holds_kernels(entry):  # A pass is remembered with what it has printed.
        check = ["sh", "-c", '"$@" -ptx -o "$0" && cat "$0"', str(ptx), *nvcc]
    try:
        output = remembered(nvcc, check, [version])
    except subprocess.CalledProcessError:
        return False
    if holds_kernels(entry):
        ptx.write_bytes(output)
    return True


def main(build_folder: Path, ptx_folder: Path) -> int:
    commands = json.loads((build_folder / "compile_commands.json").read_text(encoding="utf-8"))
    entries = [entry for entry in commands if "-DKOKKOS_DEPENDENCE" in entry["command"]]
    if not any(map(holds_kernels, entries)):
        print(f"No file of kernels in {build_folder} would go to nvcc", file=sys.stderr)
        return 1
    entries.sort(key=holds_kernels, reverse=True)  # They take longest.
    version = output_of(["nvcc", "--version"])
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda entry: compiles(entry, ptx_folder, version), entries))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), Path(sys.argv[2])))
