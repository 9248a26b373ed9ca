#!/usr/bin/env python3
"""Measures how often `fusedstep compare` raises a false alarm here, and catches a slowdown.

Each trial launches a plain set and a slowed one, in turns. In the slowed set one case, another in
each trial, takes longer. The sets are then compared with bases that are nearer or further in time.
Launches that FOLDER already holds are kept, so a second call goes on, or only judges again.
"""

import argparse
import json
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parents[1]
MODES = ("none", "limit", "baseline", "auto")

Side = list[Path]


class Trial(NamedTuple):
    target: str
    plain: Side
    slowed: Side


class Test(NamedTuple):
    """A comparison that must pass, and one that must find the target slower."""

    same: tuple[Side, Side]
    slowed: tuple[Side, Side]
    target: str


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="where the reports go")
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--launches", type=int, default=24, help="in each set (default: 24)")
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


def launch(given: argparse.Namespace, run_id: str, index: int, *flags: str) -> Path:
    """Returns the report, which an earlier call may have made."""
    report: Path = given.folder / run_id / f"{index:03}.json"
    if not report.exists():
        report.parent.mkdir(parents=True, exist_ok=True)
        unfinished = report.with_suffix(".part")
        run = [*given.launcher, given.program, "run", given.plan, f"--samples={given.samples}"]
        output_of([*run, "-c0", *flags, f"--run-id={run_id}", f"--out={unfinished}"])
        unfinished.rename(report)
    return report


def launch_trials(given: argparse.Namespace) -> Iterator[Trial]:
    """Launches each trial. The first serves only as a base, and has no slowed set."""
    ids = output_of([*given.launcher, given.program, "run", given.plan, "--list"]).splitlines()
    for number in range(given.trials + 1):
        print(f"trial {number} of {given.trials}", file=sys.stderr)
        trial = Trial(ids[(number - 1) % len(ids)], [], [])
        plant = f"--plant-slowdown={given.slowdown}", f"--plant-in={trial.target}"
        for index in range(given.launches):
            trial.plain.append(launch(given, f"plain_{number:02}", index))
            if number > 0:
                trial.slowed.append(launch(given, f"slowed_{number:02}", index, *plant))
        yield trial


def arrange(trials: list[Trial]) -> dict[str, list[Test]]:
    """The tests, by where their bases come from."""
    tests: dict[str, list[Test]] = {}
    for number, (target, plain, slowed) in enumerate(trials[1:], 1):
        before = trials[number - 1].plain
        both = before + plain
        others = [trial.plain for trial in trials[number + 1 :] + trials[:number]]
        far = others[len(others) // 2]
        several = [report for side in others[len(others) // 10 :: 3] for report in side]
        for name, test in {
            "in turns": Test((both[::2], both[1::2]), (plain, slowed), target),
            "trial before": Test((before, plain), (before, slowed), target),
            "far trial": Test((far, plain), (far, slowed), target),
            "every third": Test((several, plain), (several, slowed), target),
        }.items():
            tests.setdefault(name, []).append(test)
    return tests


def slower_cases(given: argparse.Namespace, sides: tuple[Side, Side], mode: str) -> set[str]:
    with tempfile.TemporaryDirectory() as folder:
        pinned = [Path(folder, name) for name in ("base.json", "new.json")]
        for side, path in zip(sides, pinned, strict=True):
            output_of([given.program, "pin", *side, f"--out={path}"])
        command = [given.program, "compare", *pinned, f"--relative-to={mode}", "--json"]
        cases = json.loads(output_of(command, allowed=(0, 3)))["cases"]
    return {case["id"] for case in cases if case["verdict"] == "slower"}


def main() -> None:
    given = parse_arguments()
    arranged = arrange(list(launch_trials(given)))
    print(f"base          relative to  false alarms  caught  of {given.trials}")
    for name, tests in arranged.items():
        for mode in MODES:
            alarms = sum(bool(slower_cases(given, test.same, mode)) for test in tests)
            caught = sum(test.target in slower_cases(given, test.slowed, mode) for test in tests)
            print(f"{name:12}  {mode:11}  {alarms:12}  {caught:6}")


if __name__ == "__main__":
    main()
