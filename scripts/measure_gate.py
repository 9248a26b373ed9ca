#!/usr/bin/env python3
"""Measures how often `fusedstep compare` raises a false alarm here, and catches a slowdown.

Each trial launches a set of runs as they are, and then a set in which one case, another in each
trial, is slowed. Both are compared with the unslowed set of the trial before. Launches that FOLDER
already holds are kept, so a second call goes on, or only judges again.
"""

import argparse
import json
import shlex
import subprocess
import sys
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
MODES = ("none", "limit", "baseline", "auto")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="where the reports go")
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--launches", type=int, default=16, help="in each set (default: 16)")
    parser.add_argument("--samples", type=int, default=3, help="in each launch (default: 3)")
    parser.add_argument("--slowdown", default="15%")
    parser.add_argument("--plan", type=Path, default=ROOT / "suite/plans/gate.json")
    parser.add_argument("--launcher", type=shlex.split, default="mpirun -n 2")
    parser.add_argument("--program", type=Path, default=ROOT / "build/bin/fusedstep")
    given = parser.parse_args()
    if min(given.trials, given.launches, given.samples) < 1:
        parser.error("--trials, --launches and --samples must be at least 1")
    if not given.program.is_file():
        parser.error(f"there is no program at {given.program}; run scripts/quickstart")
    given.program = given.program.resolve()
    return given


def output_of(command: list[Any], allowed: tuple[int, ...] = (0,)) -> str:
    """If the command fails, this script ends the same way."""
    try:
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    except OSError as error:
        print(f"cannot start {command[0]}: {error.strerror}", file=sys.stderr)
        sys.exit(2)
    if done.returncode not in allowed:
        print(done.stderr, end="", file=sys.stderr)
        sys.exit(done.returncode)
    return done.stdout


def launch_set(given: argparse.Namespace, name: str, *flags: str) -> Path:
    """Launches what is missing, and returns the folder of the set."""
    folder: Path = given.folder / name
    folder.mkdir(parents=True, exist_ok=True)
    run = [*given.launcher, given.program, "run", given.plan, f"--samples={given.samples}", "-c0"]
    for launch in range(given.launches):
        report, unfinished = folder / f"{launch:03}.json", folder / "unfinished"
        if not report.exists():
            output_of([*run, *flags, f"--out={unfinished}"])
            unfinished.rename(report)
    return folder


def slower_cases(given: argparse.Namespace, base: Path, new: Path, mode: str) -> set[str]:
    command = [given.program, "compare", base, new, f"--relative-to={mode}", "--json"]
    cases = json.loads(output_of(command, allowed=(0, 3)))["cases"]
    return {case["id"] for case in cases if case["verdict"] == "slower"}


def main() -> None:
    given = parse_arguments()
    ids = output_of([*given.launcher, given.program, "run", given.plan, "--list"]).splitlines()
    trials = []
    before = launch_set(given, "plain_00")
    for trial in range(1, given.trials + 1):
        print(f"trial {trial} of {given.trials}", file=sys.stderr)
        target = ids[(trial - 1) % len(ids)]
        plain = launch_set(given, f"plain_{trial:02}")
        plant = f"--plant-slowdown={given.slowdown}", f"--plant-in={target}"
        trials.append((before, plain, launch_set(given, f"slowed_{trial:02}", *plant), target))
        before = plain

    print(f"relative to  false alarms  caught  of {given.trials}")
    for mode in MODES:
        alarms = sum(bool(slower_cases(given, base, plain, mode)) for base, plain, _, _ in trials)
        caught = sum(case in slower_cases(given, base, new, mode) for base, _, new, case in trials)
        print(f"{mode:11}  {alarms:12}  {caught:6}")


if __name__ == "__main__":
    main()
