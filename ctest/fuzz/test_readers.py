"""Fuzzes each reader from good files. FUSEDSTEP_FUZZ_SECONDS sets how long, in place of a count."""

import gzip
import json
import os
import re
import signal
import struct

import pytest
from conftest import RELEASED, ROOT, SMALL_TRAINING, VECTORS, safetensors

VERSION_1 = ROOT / "ctest/results/version_1"
IDX = b"\0\0\x08\x03" + struct.pack(">III", 2, 2, 2) + bytes(8)
TRAINING = ("train", *SMALL_TRAINING, "--steps=2")
EXTREMES = ["0", "-1", "1e308", "1e-320", "2147483648", "9223372036854775807", "null", "[]", "{}"]


def written_by(program, pattern, *words):
    program.run(*words)
    return [path.read_bytes() for path in program.folder.glob(pattern)]


def compact(documents):
    return [json.dumps(json.loads(text), separators=(",", ":")).encode() for text in documents]


def reports(_):
    return compact(path.read_text() for path in sorted(RELEASED.glob("report*.json")))


def checkpoints(program):
    program.require_hdf5()
    return written_by(
        program, "saved/*.h5", *TRAINING[:2], "--widths=3-2", "--steps=1", "--checkpoint-dir=saved"
    )


def weights(_):
    one = {"dtype": "F16", "shape": [2, 1], "data_offsets": [0, 4]}
    two = {"dtype": "F64", "shape": [], "data_offsets": [4, 12]}
    return [safetensors({"__metadata__": {"a": "b"}, "w": one, "b": two}, bytes(12))]


def saved(_):
    """Returns the released files, and a changed copy of each that needs its checksum mended."""
    whole = [(RELEASED / name).read_bytes() for name in ("optimizer.bin", "residuals.bin")]
    return whole + [data[:-20] + bytes([data[-20] ^ 1]) + data[-19:] for data in whole]


SEEDS = {
    "safetensors": weights,
    "shapes": lambda _: [b'[{"name": "w", "shape": [10, 7]}, ["b", [10]]]', b'{"w": [3]} // c'],
    "idx": lambda _: [IDX, gzip.compress(IDX), b"\0\0\x0e\x01\0\0\0\x01" + bytes(8)],
    "plan": lambda _: [
        b'{"axes":{"ranks":[1,2]},"cases":[{"command":"comm","bytes":["1M",64],"groups":[3,1],"block":32}]}',
        b'{"cases":[{"command":"step","model":"3x64","workers":4,"bucket_splits":[1],"lr":0.1}]}',
        b'{"cases":[{"command":"optim","model":"3x64","state":"int8","clip_norm":1}]}',
        b'{"cases":[{"command":"train","model":"3x64","steps":9,"warmup_steps":"10%","speeds":[1]}]}',
    ],
    "replay": lambda _: compact(path.read_text() for path in VECTORS),
    "report": reports,
    "profile": lambda _: [(VERSION_1 / "profile.json").read_bytes()],
    "floors": lambda _: [
        b'{"socket": {"limit_share": "80%"}, "link": {"latency": "5us", "bandwidth": 1e9}}'
    ],
    "trace": lambda program: written_by(program, "trace", *TRAINING, "--trace=trace"),
    "checkpoint": checkpoints,
    "saved": saved,
    "sizes": lambda _: [b"64 MiB", b"1.5e3k", b"250ms", b"10gbit", b"5%", b"n[01-04,7],m"],
}


@pytest.mark.parametrize("reader", SEEDS)
def test_a_reader_only_reads_or_refuses(program, reader):
    if not (fuzzer := os.environ.get("FUSEDSTEP_FUZZER")):
        pytest.skip("this needs the sanitizers preset, built with clang")
    seeds = SEEDS[reader](program)
    (program.folder / "corpus").mkdir()
    for number, seed in enumerate(seeds):
        program.write(f"corpus/{number}", seed)
    program.write("words", "".join(f'"{word}"\n' for word in EXTREMES))
    seconds = os.environ.get("FUSEDSTEP_FUZZ_SECONDS")
    length = [f"-max_total_time={seconds}"] if seconds else ["-runs=500", "-seed=1"]
    limits = ["-timeout=30", "-malloc_limit_mb=1024", "-close_fd_mask=3", "-detect_leaks=0"]
    env = {"FUSEDSTEP_FUZZ": reader, "ASAN_OPTIONS": "detect_leaks=0"}
    # Mutations of a seed that is itself refused would never get inside the reader.
    must_read = {**env, "FUSEDSTEP_FUZZ_MUST_READ": "1"}
    program.must(fuzzer, *program.folder.glob("corpus/*"), *limits, env=must_read)
    junk = [fuzzer, program.write("junk", b"[\xff junk"), "-handle_abrt=0"]
    assert program.launch(junk, env=must_read).returncode == -signal.SIGABRT
    done = program.launch(
        [fuzzer, "corpus", "-dict=words", *length, *limits],
        env=env,
        timeout=300 + int(seconds or 0),
    )
    assert done.returncode == 0, done.stderr[-6000:]
    print(reader, re.search(r"#\d+\s+DONE.*", done.stderr)[0])
