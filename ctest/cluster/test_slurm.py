"""The job scripts as they are shipped, on a SLURM of three nodes that the test starts and stops."""

import json
import re
import shlex
from pathlib import Path
from xml.etree import ElementTree

import pytest
from conftest import BRIEF, SMALL_TRAINING, Program
from private_cluster import ACCEPT_FLAGS, private_cluster, steady_kernels, wait_for

PLAN = {"cases": [{"command": "step", "model": "3x640", "workers": 4, "ranks": [1, 2, 4]}]}
TRAINING = (*SMALL_TRAINING, "--workers=2", "--codec=sign", "--steps=30000")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with private_cluster(tmp_path_factory.mktemp("cluster"), ["n1", "n2", "n3"]) as made:
        made.start_slurm()
        yield made


class Site(Program):
    def __init__(self, folder, cluster):
        super().__init__(folder)
        self.cluster = cluster
        self.bin = Path(self.path).parent
        cluster.folder = folder
        self.configure()
        self.write("plan.json", PLAN)

    def configure(self, more=""):
        path = f"PATH={shlex.quote(str(self.bin))}:$PATH"
        self.write("site.sh", f"{path}\nexport LOADEDMODULES=gcc/12:kokkos/5\n{more}\n")

    def submit(self, script, *words, flags=()):
        script = self.bin / f"../share/fusedstep/slurm/{script}.sbatch"
        sbatch = ("sbatch", "--parsable", "-A", "staff", "-p", "new", *flags)
        return self.cluster.run(*sbatch, script, *words).strip()

    def log(self, job):
        return "".join(path.read_text() for path in self.folder.glob(f"fusedstep-*-{job}*.out"))

    def wait(self, job, code=0):
        wait_for(lambda: not self.cluster.run("squeue", "-h", "-j", job), f"job {job}")
        codes = re.findall(r" ExitCode=(\d+:\d+)", self.cluster.run("scontrol", "show", "job", job))
        assert set(codes) == {f"{code}:0"}, self.log(job)
        return job

    def job(self, *words, code=0, **options):
        return self.wait(self.submit(*words, **options), code)

    def result(self, job):
        assert (self.folder / f"fusedstep-{job}/report.html").exists()
        return self.read_report(f"fusedstep-{job}/report.json")

    def wait_for_a_new_checkpoint(self, job):
        folder = self.folder / f"fusedstep-{job}/checkpoints"
        before = set(folder.glob("*.h5"))
        wait_for(lambda: set(folder.glob("*.h5")) - before, "a checkpoint")

    def warn_of_the_limit(self, job):
        """Sends the signal that --signal=B:USR1 would send before the time limit."""
        self.cluster.run("scancel", "--batch", "--signal=USR1", job)


@pytest.fixture
def site(tmp_path, cluster):
    folder = tmp_path / "my jobs"
    folder.mkdir()
    return Site(folder, cluster)


@pytest.fixture
def trainer(site):
    site.require_hdf5()
    return site


@pytest.mark.parametrize("launcher", ["srun", "mpirun"])
def test_a_benchmark_is_bound_and_says_where_it_ran(site, launcher):
    site.configure(f"FUSEDSTEP_LAUNCHER={launcher}")
    job = site.job("benchmark", "plan.json", *BRIEF, flags=["-N2"])
    context = site.result(job)["context"]
    assert context["slurm"]["SLURM_JOB_ID"] == job
    assert context["slurm"]["SLURM_JOB_PARTITION"] == "new"
    assert context["slurm"]["SLURM_JOB_ACCOUNT"] == "staff"
    assert context["environment"]["LOADEDMODULES"] == "gcc/12:kokkos/5"
    assert [rank["host"] for rank in context["ranks"]] == ["n1", "n1", "n2", "n2"]
    assert len({(rank["host"], rank["cpus"]) for rank in context["ranks"]}) == 4
    assert "shared_cpus" not in context["warnings"]


@pytest.fixture(scope="module")
def lone_rank(tmp_path_factory, cluster):
    site = Site(tmp_path_factory.mktemp("lone"), cluster)
    job = site.job("benchmark", "plan.json", *BRIEF, flags=["--ntasks-per-node=1"])
    (rank,) = site.result(job)["context"]["ranks"]
    return rank


def test_a_lone_task_takes_its_node(lone_rank):
    assert re.search("[,-]", lone_rank["cpus"])


def test_a_lone_task_pins_a_thread_to_each_core(lone_rank):
    siblings = Path("/sys/devices/system/cpu").glob("cpu*/topology/thread_siblings_list")
    if any(re.search("[,-]", path.read_text()) for path in siblings):
        pytest.skip("with SMT, the private SLURM's two cores may be halves of one")
    assert lone_rank["threads"] == len(set(lone_rank["thread_cpus"])) == 2


def test_a_job_ends_with_the_programs_code(site):
    site.job("benchmark", "plan.json", *BRIEF, "--plant-fault=1", code=1)
    assert "absent.json" in site.log(site.job("benchmark", "absent.json", code=2))
    (site.folder / "site.sh").unlink()
    assert "site.sh" in site.log(site.job("benchmark", code=2))


def test_tasks_that_are_separate_worlds_are_refused(site):
    site.configure("FUSEDSTEP_LAUNCHER='srun --mpi=none'")
    log = site.log(site.job("benchmark", "plan.json", code=2))
    assert "2 processes were launched" in log
    assert "--mpi=pmix" in log


def test_a_sweep_and_an_array_give_one_digest(site):
    swept = site.result(site.job("sweep", "plan.json", *BRIEF, flags=["-N2"]))
    merged = site.result(site.job("array", "plan.json", *BRIEF, flags=["-N2", "--array=0-2"]))
    for report in (swept, merged):
        assert report["complete"]
        assert sorted(case["params"]["ranks"] for case in report["cases"]) == [1, 2, 4]
        nodes = {
            case["params"]["ranks"]: case["details"]["sweep"]["nodes"] for case in report["cases"]
        }
        assert nodes == {1: 1, 2: 1, 4: 2}
    assert len({case["digest"] for case in swept["cases"] + merged["cases"]}) == 1


def test_acceptance_names_the_wrong_node(site):
    site.configure(shlex.join(["export", *map("=".join, steady_kernels().items())]))
    job = site.job("accept", *ACCEPT_FLAGS, "--plant-fault=1", flags=["-N3"], code=1)
    assert site.log(job).endswith("wrong: n2\nslow:\nsilent:\n")
    links = [case for case in site.result(job)["cases"] if case["id"].startswith("accept/link")]
    assert [case["status"] for case in links] == ["ok"] * 3


def test_ctest_runs_on_a_node(site):
    site.write(
        "CTestTestfile.cmake", 'add_test(here sh -c "hostname | grep n3")\nadd_test(no false)'
    )
    site.write("CMakeCache.txt", "")
    job = site.job("ctest", ".", "-R", "here", flags=["-w", "n3"])
    assert (
        ElementTree.parse(site.folder / f"fusedstep-{job}/ctest.xml").getroot().get("tests") == "1"
    )
    site.job("ctest", ".", code=8)


def test_a_night_is_stored_and_judged(site):
    brief = [f"--run-flag={word}" for word in BRIEF]
    site.job("nightly", "--plan=plan.json", "--launches=2", *brief)
    baseline = json.loads((site.folder / "fusedstep-store/baseline.json").read_text())
    assert [len(one["report"]["context"]["ranks"]) for one in baseline["reports"]] == [2, 2]


def test_a_requeued_training_ends_on_the_unbroken_digest(trainer):
    job = trainer.submit("train", *TRAINING, "--checkpoint-every=500")
    trainer.wait_for_a_new_checkpoint(job)
    trainer.warn_of_the_limit(job)
    report = trainer.result(trainer.wait(job))
    assert "Requeueing, 1 of at most 10" in trainer.log(job)
    assert report["context"]["slurm"]["SLURM_RESTART_COUNT"] == "1"
    assert [case["digest"] for case in report["cases"]] == trainer.trained_digests(*TRAINING)


def test_requeues_are_bounded_and_a_cancelled_job_stays_so(trainer):
    endless = (*SMALL_TRAINING, "--steps=5000000", "--checkpoint-every=500")
    trainer.configure("FUSEDSTEP_REQUEUES=0")
    job = trainer.submit("train", *endless)
    trainer.wait_for_a_new_checkpoint(job)
    trainer.warn_of_the_limit(job)
    assert "no more than 0" in trainer.log(trainer.wait(job, code=75))

    trainer.configure()
    job = trainer.submit("train", *endless)
    trainer.wait_for_a_new_checkpoint(job)
    trainer.cluster.run("scancel", job)
    wait_for(lambda: not trainer.cluster.run("squeue", "-h", "-j", job), "the job's end")
    assert "Requeueing" not in trainer.log(job)
