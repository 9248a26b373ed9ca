"""The nightly job's launches in turns. A planted clock gives each program its time."""

import json
import shutil

import pytest
from conftest import planted_clock
from nights import STORE, launcher, night, script

FIRST, SECOND = (
    f"optim/update/model={model}/optimizer=adamw/ranks=1" for model in ("3x64", "2x64")
)
# Any other flag makes tonight's launches differ from the baseline's, as a new build would.
CHANGED = "--run-flag=--label=$(touch ran) it's new"
CALM = 'FUSEDSTEP_TEST_KERNEL_SECONDS="fusedstep::optim::update 100"'


class Job:
    def __init__(self, program):
        self.program = program
        self.store = program.folder / STORE

    def night(self, *words, old=100, new=100, in_turns="", **options):
        """Runs a night in which a step of each program takes the given seconds."""
        clock = " ".join(f"{name}='{value}'" for name, value in planted_clock({}).items())
        timed = launcher(
            self.program,
            "timed",
            f'echo "$*" >>launched\nexport {clock}\n'
            f"case $1 in */programs/*) side=old s={old};; *) side=new s={new};; esac\n"
            'export FUSEDSTEP_TEST_KERNEL_SECONDS="fusedstep::optim::update $s"\n'
            f'case "$*" in */.gate/*) {in_turns};; esac\nexec "$@"',
        )
        self.program.write("launched", "")
        done = night(self.program, timed, "--launches=1", *words, **options)
        return done.stdout + done.stderr

    def turns(self):
        return (self.program.folder / "launched").read_text().splitlines()[1:]

    def cases(self):
        return json.loads((self.store / "comparison.json").read_text())["cases"]

    def causes(self):
        return [case.get("retest", {}).get("cause") for case in self.cases()]

    def kept(self):
        return sorted((self.store / "programs").iterdir())


@pytest.fixture
def job(program):
    return Job(program)


def test_the_code_the_machine_and_noise_are_told_apart_and_stored(job):
    job.night("--run-flag=--label=then", "--run-flag=--filter", "--run-flag=optim")
    assert "It was the code" in job.night(CHANGED, new=115, code=3)
    assert job.cases()[0]["retest"]["change"] == pytest.approx(0.15, abs=0.02)
    order = ["then" in words and "it's new" not in words for words in job.turns()]
    assert order[:4] == [True, False, False, True]
    assert "It was the code" in (job.store / "index.html").read_text()

    assert "It was the machine" in job.night(CHANGED, old=150, new=150)
    assert job.cases()[0]["retest"]["machine_change"] == pytest.approx(0.5, abs=0.02)
    assert "It was noise" in job.night(CHANGED, new=200, in_turns=CALM)
    assert job.cases()[0]["verdict"] == "same"

    history = job.program.run("history", job.store).stdout
    for words in ("4 reports in 4 runs", "only made", f"3; code: {FIRST}", "machine: ", "noise: "):
        assert words in history
    assert f"fails with 3; code: {FIRST}" in (job.store / "index.html").read_text()
    assert len(job.kept()) == 2
    job.night("--pin")
    assert [kept.name for kept in job.kept()] == [(job.store / "latest").resolve().name]
    job.night(old=100, new=400, code=3)
    assert not (job.program.folder / "ran").exists()


def test_an_identical_program_is_never_blamed_but_a_far_slower_machine_fails(job):
    job.night()
    job.night()
    assert job.turns() == []
    assert "flags are the baseline's" in job.night(old=400, new=480, code=5)
    assert job.causes() == ["machine"]


def test_a_new_case_joins_and_is_retested_with_its_own_nights_program(job):
    both = {"models": ["3x64", "2x64"]}
    job.night(new=1000)
    [pinned] = json.loads((job.store / "baseline.json").read_text())["reports"]
    planted = ("--run-flag=--plant-slowdown=1e-6", "--", "--threshold=1000000%")
    assert "could not join" in job.night(*planted, code=4, **both)
    assert "1 new case joined" in job.night("--", "--threshold=1000000%", **both)
    first, joined = json.loads((job.store / "baseline.json").read_text())["reports"]
    assert first == pinned
    assert [case["id"] for case in joined["report"]["cases"]] == [SECOND]

    # Only the second case is a suspect, and --plant-in names the other.
    planted = ("--run-flag=--plant-slowdown=1e-6", f"--run-flag=--plant-in={FIRST}")
    job.night(*planted, "--", "--metric=time", new=300, code=3, **both)
    assert job.causes()[1] == "code"
    its_program = f"{STORE}/programs/{joined['report']['context']['run_id']}/fusedstep"
    assert any(words.startswith(its_program) and "2x64" in words for words in job.turns())
    assert len(job.kept()) == 3


def test_an_undecided_case_is_said_to_be_so(job):
    job.night()
    hangs = "[ $side = new ] || exec sleep 600"
    assert "undecided" in job.night(CHANGED, "--budget=1s", new=300, in_turns=hangs, code=3)
    assert "not ruled out" in job.night(CHANGED, "--budget=0", new=110)
    assert (job.causes(), job.cases()[0]["verdict"]) == (["undecided"], "inconclusive")


def test_a_fault_in_turns_is_not_excused(job):
    job.night()
    wrong = '[ $side = old ] || set -- "$@" --plant-fault=0'
    assert "It was noise" not in job.night(CHANGED, in_turns=wrong, code=1)
    assert "did not finish" in job.night(CHANGED, in_turns="[ $side = old ] || exit 139", code=4)


def test_without_a_usable_program_the_verdict_says_how_far_it_holds(job):
    job.night()
    said = job.night(CHANGED, new=300, in_turns="[ $side = new ] || exit 127", code=3)
    assert "since the kept program ended with 127" in said
    shutil.rmtree(job.store / "programs")
    said = job.night(CHANGED)
    assert "was not kept" in said
    assert "a baseline of one night" in said
    assert job.turns() == []


def test_a_wrapper_that_now_starts_another_build_does_not_excuse_it(job):
    build = shutil.copy(job.program.path, job.program.folder / "build")
    wrapper = "--program=" + script(job.program, "wrapper", 'exec ./build "$@"')
    job.night(wrapper)
    with build.open("ab") as file:
        file.write(b"rebuilt")
    assert "what it starts has changed" in job.night(wrapper, old=300, new=300, code=3)


def test_a_replaced_plan_joins_the_baseline_and_the_old_one_is_missing(job):
    job.night()
    said = job.night(models=["2x64"], code=4)
    assert {case["id"]: case["verdict"] for case in job.cases()} == {
        FIRST: "missing",
        SECOND: "new",
    }
    assert "1 new case joined" in said
    assert "--pin" in said
    job.night("--", "--allow-missing", models=["2x64"], new=300, old=300, code=5)


def test_an_undecided_case_fails_if_either_cause_would(job):
    job.night()
    job.night(CHANGED, old=400, new=400, code=5)
    # The launches of the kept program now scatter widely, and there are no more than these.
    gate = (job.store / "latest/.gate").resolve()
    for number, path in enumerate(sorted(gate.glob("*/*.old.json"))):
        launch = json.loads(path.read_text())
        (case,) = launch["cases"]
        factor = 2 if number % 2 else 0.6
        case["samples"] = [seconds * factor for seconds in case["samples"]]
        case["metrics"]["time"]["value"] *= factor
        path.write_text(json.dumps(launch))
    words = (job.store / "baseline.json", gate.parent, "--turns", gate)
    assert "undecided" in job.program.run("compare", *words, code=3).stdout
