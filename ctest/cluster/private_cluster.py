"""Hosts made of namespaces, with a SLURM of their own if wanted. Nothing leaves them.

Each has its own name, network, processes and /dev/shm. All run inside a login host, and end
when it does.
"""

import os
import shutil
import subprocess
import time
from contextlib import contextmanager

import pytest
from conftest import planted_clock

# The hosts share this machine's CPUs, whose load must not decide what `accept` finds. So links are
# shaped to a rate that a busy CPU keeps up with, and kernels take their time from a planted clock.
LINK_MBIT = 16
KERNEL_SECONDS = 0.002
ACCEPT_FLAGS = ("--model=1x1024", "--bytes=256K", "--threads=1")

UNSHARE = "unshare --net --uts --mount --pid --fork --kill-child"
IDLE = "while :; do sleep 1000 & wait; done"  # It also reaps orphans.

# The bridge has a fixed MAC address. It would otherwise take the lowest one of its ports, and
# change it when that host is killed, which cuts the others off until their ARP entries expire.
LOGIN = f"""set -e
read -r outside _ </proc/self/stat
mount -t proc proc /proc
mount -t tmpfs -o mode=755 run /run
mkdir /run/hosts /run/local /run/munge /run/state
hostname login
ip link set lo up
ip link add wire address 02:78:00:00:00:fe type bridge
ip address add 10.78.0.254/24 dev wire
ip link set wire up
printf '127.0.0.1 localhost\\n10.78.0.254 login\\n' >/run/names
mount --bind /run/names /etc/hosts
echo "$outside"
{IDLE}"""

HOST = f"""set -e
read -r outside _ </proc/self/stat
mount -t proc proc /proc
mount -t tmpfs local /run/local
mount -t tmpfs shm /dev/shm
hostname "$0"
ip link set lo up
echo "$outside" >"/run/hosts/$0"
{IDLE}"""

# Open MPI calls this in place of ssh.
AGENT = """#!/bin/sh
host=$1 && shift
exec nsenter --all --target "$(cat "/run/hosts/$host")" --wd="$PWD" sh -c "$*"
"""

SLURM_CONF = """ClusterName=private
SlurmctldHost=login
SlurmUser=root
StateSaveLocation=/run/state
SlurmdSpoolDir=/run/local/spool
TmpFS=/run/local
SlurmctldPidFile=/run/local/slurmctld.pid
SlurmdPidFile=/run/local/slurmd.pid
SlurmctldLogFile={folder}/slurmctld.log
SlurmdLogFile={folder}/slurmd-%n.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/affinity
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1,requeue_delay=1
AuthInfo=cred_expire=5
ReturnToService=2
NodeName={hosts} CPUs=2 Sockets=1 CoresPerSocket=2 ThreadsPerCore=1 RealMemory=4000
PartitionName=new Nodes=ALL Default=YES
"""


def steady_kernels():
    return planted_clock({"optim::update": KERNEL_SECONDS, "traffic": KERNEL_SECONDS})


def wait_for(condition, what, seconds=240):
    end = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < end, f"waited in vain for {what}"
        time.sleep(0.1)
    return found


class Cluster:
    def __init__(self, folder, login):
        self.folder = folder
        self.login = login
        self.addresses = {}
        self.env = {
            **{name: value for name, value in os.environ.items() if not name.startswith("SLURM")},
            "PATH": os.environ["PATH"] + ":/usr/sbin",
            "TMPDIR": "/run/local",
            "SLURM_CONF": "/run/slurm.conf",
            "OMPI_MCA_plm_rsh_agent": "/run/agent",
            "OMPI_MCA_plm_rsh_no_tree_spawn": "1",
            "OMPI_MCA_pml": "ob1",
            "OMPI_MCA_btl": "tcp,self",
            # Without these, one direction's rendezvous could queue behind the other's whole
            # message.
            "OMPI_MCA_btl_tcp_eager_limit": str(2**19),
            "OMPI_MCA_btl_tcp_max_send_size": str(2**19),
        }

    def start(self, *words, env=None, **options):
        """Starts a command on the login host."""
        enter = ["nsenter", "--all", "--target", self.login, f"--wd={self.folder}"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        return subprocess.Popen(
            [*enter, *map(str, words)],
            env={**self.env, **(env or {})},
            stdin=subprocess.DEVNULL,
            text=True,
            **pipes,
        )

    def run(self, *words, code=0, **options):
        """Runs a command and returns its output. With `code` None, any exit code passes."""
        with self.start(*words, **options) as process:
            try:
                out, errors = process.communicate(timeout=400)
            finally:
                process.kill()
        assert code in (None, process.returncode), f"{words}: {process.returncode}\n{out}{errors}"
        return out

    def shell(self, script, *words):
        return self.run("bash", "-ec", script, *words)

    def on(self, host, script):
        return self.run("/run/agent", host, script)

    def add_host(self, name):
        address = self.addresses[name] = f"10.78.0.{len(self.addresses) + 1}"
        self.shell(
            f"""{UNSHARE} bash -c "$0" {name} >/dev/null 2>&1 &
            until [ -s /run/hosts/{name} ]; do kill -0 $!; sleep 0.02; done
            ip link add {name} master wire up type veth peer wire netns $(cat /run/hosts/{name})
            echo {address} {name} >>/run/names""",
            HOST,
        )
        # TCP gets a window that holds a whole message, so that only the shaping sets its pace.
        self.on(
            name,
            f"""set -e; ip address add {address}/24 dev wire; ip link set wire up
            ip route replace 10.78.0.0/24 dev wire congctl reno initcwnd 400 initrwnd 400
            echo 0 >/proc/sys/net/ipv4/tcp_slow_start_after_idle
            tc qdisc add dev wire root handle 1: htb default 1
            tc class add dev wire parent 1: classid 1:1 htb rate {LINK_MBIT}mbit quantum 1514""",
        )

    def throttle(self, host, fraction, towards=None):
        """Limits what the host sends, to all or only `towards` one, to a fraction of its rate."""
        to = f"{self.addresses[towards]}/32" if towards else "0.0.0.0/0"
        rate = f"{fraction * LINK_MBIT}mbit"
        self.on(
            host,
            f"""set -e; tc class add dev wire parent 1: classid 1:2 htb rate {rate} quantum 1514
            tc filter add dev wire parent 1: protocol ip u32 match ip dst {to} flowid 1:2""",
        )

    def kill(self, host):
        """Takes the host's link down and kills its first process, which ends all its others."""
        self.shell(f"ip link set {host} down; kill -KILL $(cat /run/hosts/{host})")

    def unplug(self, host):
        """Takes the host's link down. Its processes go on, so to the others it hangs."""
        self.shell(f"ip link set {host} down")

    def start_slurm(self):
        if not all(shutil.which(tool, path=self.env["PATH"]) for tool in SLURM_TOOLS):
            pytest.skip(f"this needs {', '.join(SLURM_TOOLS)}")
        if len(os.sched_getaffinity(0)) < 2:
            pytest.skip("this needs two CPUs")
        conf = SLURM_CONF.format(folder="/run/state", hosts=",".join(self.addresses))
        self.shell(
            """echo "$0" >/run/slurm.conf
            echo CgroupPlugin=cgroup/v1 >/run/cgroup.conf
            mungekey --create --keyfile /run/munge/key
            munged --force --key-file /run/munge/key --log-file /run/munge/log \
                --pid-file /run/munge/pid --seed-file /run/munge/seed
            slurmctld >/dev/null 2>&1""",
            conf,
        )
        for host in self.addresses:
            self.on(host, "mkdir /run/local/spool && slurmd >/dev/null 2>&1")
        try:
            wait_for(lambda: self.run("sinfo", "-ho", "%t", code=None) == "idle\n", "nodes", 60)
        except AssertionError:
            pytest.skip("SLURM cannot start here: " + self.shell("tail -qn 2 /run/state/*.log"))


SLURM_TOOLS = ("munged", "slurmctld", "slurmd", "sbatch")


@contextmanager
def private_cluster(folder, hosts):
    needed = ("unshare", "nsenter", "setpriv", "ip", "tc", "ompi_info")
    if os.geteuid() != 0 or not all(shutil.which(tool) for tool in needed):
        pytest.skip("this needs root, util-linux, iproute2 and Open MPI")
    command = ["setpriv", "--pdeathsig=KILL", *UNSHARE.split(), "bash", "-c", LOGIN]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as login:
        try:
            if not (first := login.stdout.readline().strip()):
                pytest.skip("this system does not allow such namespaces: " + login.stderr.read())
            cluster = Cluster(folder, first)
            cluster.shell('echo "$0" >/run/agent && chmod +x /run/agent', AGENT)
            for name in hosts:
                cluster.add_host(name)
            yield cluster
        finally:
            login.kill()
