"""What sweep, accept and the job scripts ask of a site's launcher, which is a mock here."""

import json
import os
import re
import shlex
from pathlib import Path

import pytest
from conftest import BRIEF, ROOT, Program

ALL_PLUGINS = "MPI plugin types are...\n\tnone\n\tpmi2\n\tpmix\n"
JOB = {
    "SLURM_JOB_ID": "7",
    "SLURM_JOB_NODELIST": "n1",
    "SLURM_JOB_CPUS_PER_NODE": "8(x2),4",
    "SLURM_TASKS_PER_NODE": "2(x2),1",
}
# The mock launcher records its arguments and variables. With RUN set, it then runs the program as
# one rank.
LAUNCHER = """#!/bin/bash
case $1 in --mpi=list) printf %s "$PLUGINS"; exit ;; --version) echo "$VERSION"; exit ;; esac
printf '%s\\0' "$@" >words
env -0 >variables
[[ -n $RUN ]] || exit "${CODE:-9}"
while [[ $1 != */fusedstep ]]; do shift; done
exec "$@"
"""


class Site(Program):
    def __init__(self, folder):
        super().__init__(folder)
        (folder / "bin").mkdir()
        scontrol = '#!/bin/sh\necho "MpiDefault              = $MPI_DEFAULT"\n'
        for name, text in {"srun": LAUNCHER, "mpirun": LAUNCHER, "scontrol": scontrol}.items():
            (folder / self.write(f"bin/{name}", text)).chmod(0o755)
        self.bin = Path(self.path).parent
        self.write("site.sh", f"PATH={shlex.quote(str(self.bin))}:$PATH\n")
        self.write("plan.json", {"cases": [{"command": "optim", "model": "1x10"}]})
        path = f"{folder}/bin:{os.environ['PATH']}"
        self.env = {"PATH": path, "PLUGINS": ALL_PLUGINS, "MPI_DEFAULT": "none"}

    def dry_run(self, launcher, *words, **env):
        """Returns the arguments that a dry run puts before the program."""
        flags = ("--dry-run", "--launcher", launcher, *words)
        line = self.run("sweep", "plan.json", *flags, env={**self.env, **env}).stdout
        words = shlex.split(line)
        return words[: words.index(os.path.realpath(self.path))]

    def job(self, script, *words, code, **env):
        command = ["bash", ROOT / f"scripts/slurm/{script}.sbatch", *words]
        done = self.launch(command, env={**self.env, **JOB, **env})
        assert done.returncode == code, done.stdout + done.stderr
        return done

    def launched(self):
        """Returns the arguments that the last launch had before the program."""
        words = (self.folder / "words").read_text().split("\0")
        return words[: [word.endswith("/fusedstep") for word in words].index(True)]

    def variables(self):
        return {
            entry.split("=")[0] for entry in (self.folder / "variables").read_text().split("\0")
        }


@pytest.fixture
def site(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("SLURM_", "SRUN_"))]:
        monkeypatch.delenv(name)
    return Site(tmp_path)


@pytest.mark.parametrize(
    ("launcher", "start"),
    [
        ("srun", "srun -n 4 --cpus-per-task=3 --mpi=pmix"),
        ("srun --mpi=pmi2", "srun --mpi=pmi2 -n 4 --cpus-per-task=3"),
        ("mpirun", "mpirun -n 4 --bind-to none"),
        ("jsrun -p {ranks} 'a {threads}'", "jsrun -p 4 'a 3'"),
    ],
)
def test_each_launcher_gets_its_own_flags(site, launcher, start):
    assert site.dry_run(launcher, "--ranks=4", "--threads=3") == shlex.split(start)


@pytest.mark.parametrize(
    "text",
    [
        "-x NAME=\"a b\"  -x\tOTHER='c  d'e",
        'sh -c \'exec "$@"\' "it\'s"',
        "'' a\"\"b ''",
        r'a\ b "c\"d" "e\f" \\ ' + "'g\\'",
        "$HOME * ~ ; größe 'é ü'",
    ],
)
def test_a_launchers_quotes_hold_as_in_a_shell_and_nothing_is_expanded(site, text):
    assert site.dry_run("go {ranks} " + text) == ["go", "1", *shlex.split(text)]


@pytest.mark.parametrize("command", [("sweep", "plan.json"), ("accept",)])
@pytest.mark.parametrize("text", ["mpirun 'a b", 'mpirun A="b', "mpirun 'a\"", "mpirun a\\"])
def test_an_open_quote_is_refused(site, command, text):
    assert "--launcher has a quote" in site.refusal(*command, "--launcher", text, env=site.env)


@pytest.mark.parametrize(
    ("env", "added"),
    [
        ({}, True),
        ({"MPI_DEFAULT": "(null)"}, True),
        ({"MPI_DEFAULT": "cray_shasta"}, False),
        ({"SLURM_MPI_TYPE": "pmi2"}, False),
        ({"PLUGINS": "MPI plugin types are...\n\tnone\n\tpmi2\n"}, False),
    ],
)
def test_pmix_is_chosen_only_where_the_site_has_it_and_no_default(site, env, added):
    assert site.dry_run("srun", **env).count("--mpi=pmix") == added
    for script, words, code in [
        ("benchmark", [], 9),
        ("sweep", ["plan.json"], 4),
        ("accept", [], 4),
    ]:
        site.job(script, *words, code=code, **env)
        assert site.launched().count("--mpi=pmix") == added, script


@pytest.mark.parametrize(
    ("ranks", "threads", "env", "nodes"),
    [
        (2, 1, {}, 1),
        (8, 1, {}, 1),
        (9, 1, {}, 2),
        (4, 3, {}, 2),
        (5, 3, {}, 3),
        (64, 1, {}, 3),
        (2, 100, {}, 2),
        (4, 1, {"SLURM_NTASKS_PER_NODE": "2"}, 2),
        (4, 1, {"SLURM_GPUS_PER_TASK": "1", "SLURM_GPUS_ON_NODE": "2"}, 2),
    ],
)
def test_a_point_takes_the_fewest_nodes_that_hold_it(site, ranks, threads, env, nodes):
    words = site.dry_run("srun", f"--ranks={ranks}", f"--threads={threads}", **JOB, **env)
    assert f"--nodes={nodes}" in words


def test_the_users_own_nodes_hold(site):
    assert not any("--nodes" in word for word in site.dry_run("srun -N2", "--ranks=2", **JOB))


def test_a_point_has_the_jobs_memory_and_only_its_own_nodes_gpus(site):
    env = {"SLURM_MEM_PER_CPU": "500", "SLURM_GPUS": "a100:6", "SLURM_JOB_NUM_NODES": "3"}
    site.job("sweep", "plan.json", code=4, **env)
    assert {"--mem=0", "--nodes=1", "--gpus-per-node=2"} <= set(site.launched())
    assert "SLURM_GPUS" not in site.variables()


@pytest.mark.parametrize(
    ("env", "binding"),
    [
        ({"SLURM_GPUS_PER_TASK": "1"}, ["--gpu-bind=none"]),
        ({"SLURM_TRES_PER_TASK": "cpu=2,gres/gpu=1"}, ["--gpu-bind=none"]),
        ({"SLURM_GPUS_PER_NODE": "4"}, []),
        ({"SLURM_GPUS_PER_TASK": "1", "SLURM_GPU_BIND": "closest"}, []),
        (
            {"SLURM_GPUS_PER_TASK": "1", "FUSEDSTEP_LAUNCHER": "srun --gpu-bind=closest"},
            ["--gpu-bind=closest"],
        ),
        ({"SLURM_GPUS_PER_TASK": "1", "FUSEDSTEP_LAUNCHER": "mpirun"}, []),
    ],
)
def test_tasks_see_each_others_gpus_unless_the_user_binds_them(site, env, binding):
    site.job("benchmark", code=9, **env)
    point = site.dry_run(env.get("FUSEDSTEP_LAUNCHER", "srun"), **env)
    for words in (site.launched(), point):
        assert [word for word in words if word.startswith("--gpu-bind")] == binding


def test_every_job_asks_for_all_of_its_nodes_memory():
    scripts = list((ROOT / "scripts/slurm").glob("*.sbatch"))
    assert scripts
    for script in scripts:
        assert re.search("^#SBATCH .*--mem=0", script.read_text(), re.MULTILINE), script


def test_a_probe_gets_the_whole_node_whatever_a_task_has(site):
    per_task = {
        "SLURM_CPUS_PER_TASK": "2",
        "SLURM_TRES_PER_TASK": "cpu=2,gres/gpu=1",
        "SLURM_GPUS": "4",
        "SLURM_GPUS_PER_TASK": "1",
    }
    site.job("accept", code=4, SLURM_GPUS_ON_NODE="4", **per_task)
    assert {"--whole", "--gpus-per-node=4"} <= set(site.launched())
    assert site.variables() & {"SLURM_JOB_ID", *per_task} == {"SLURM_JOB_ID"}


@pytest.mark.parametrize(("env", "tasks"), [({}, "5"), ({"SLURM_NTASKS": "4"}, "4")])
def test_a_jobs_tasks_are_counted_with_or_without_slurm_ntasks(site, env, tasks):
    site.job("benchmark", code=9, **env)
    words = site.launched()
    assert words[words.index("-n") + 1] == tasks


@pytest.mark.parametrize(
    ("version", "binding"),
    [
        ("HYDRA build details:", "-ppn 2 -bind-to core:1"),
        ("mpirun (Open MPI) 4.1.4", "--map-by ppr:2:node:PE=1"),
    ],
)
def test_each_mpirun_is_bound_in_its_own_words(site, version, binding):
    site.job("train", code=9, FUSEDSTEP_LAUNCHER="mpirun", VERSION=version, SLURM_CPUS_PER_TASK="1")
    assert site.launched() == ["-n", "5", *binding.split()]


@pytest.mark.parametrize(("script", "code"), [("benchmark", 9), ("sweep", 4), ("accept", 4)])
def test_a_job_keeps_its_launchers_quoted_words(site, script, code):
    words = ["plan.json"] if script == "sweep" else []
    site.job(script, *words, code=code, FUSEDSTEP_LAUNCHER='mpirun -x A="it\'s so"')
    assert site.launched()[:2] == ["-x", "A=it's so"]
    done = site.job(script, *words, code=2, FUSEDSTEP_LAUNCHER="mpirun -x 'A")
    assert "FUSEDSTEP_LAUNCHER" in done.stderr


def test_a_job_that_started_nothing_does_not_pass(site):
    assert "left no report" in site.job("benchmark", code=4, CODE="0").stderr


def test_a_job_with_an_earlier_ones_id_keeps_that_ones_results(site):
    site.job("benchmark", "plan.json", *BRIEF, "--plant-fault=0", code=1, RUN="1")
    for _ in range(2):
        site.job("benchmark", "plan.json", *BRIEF, code=0, RUN="1")
    results = site.folder / "fusedstep-7"
    for name, status in {"report.1": "wrong", "report.2": "ok", "report": "ok"}.items():
        assert json.loads((results / f"{name}.json").read_text())["cases"][0]["status"] == status
        assert (results / f"{name}.html").exists()
