"""The PTX check must object to each fault that it is there for."""

import subprocess
import sys

import pytest
from conftest import ROOT

# Mangled bodies: UpdateBody<Adam<float>, StorageOf<(Type)0, (Type)0, (Type)0>>, and so on.
UPDATE = "10UpdateBodyI4AdamIfE9StorageOfIL4Type0EL4Type0EL4Type0EEE"
ENCODE = "10EncodeBodyI4Sign11PlainValuesIfEE"
MIXED_DECODE = "10DecodeBodyI4Sign11MixedValuesE"
REDUCE = "10ReduceBodyI4SignfE"
WIDE_ENCODE = "10EncodeBodyI4Sign11PlainValuesIdEE"
GEMM = "13TiledGemmBodyILi2EE"
SOUND = {
    UPDATE: "ld.v4.f32 mul.rn.f32 div.rn.f32 sqrt.rn.f32 st.v4.u32",
    ENCODE: "add.rn.f32 cvt.rn.f32.f64 atom.global.or.b32",
    MIXED_DECODE: "add.rn.f32",
    REDUCE: "add.rn.f32",
    WIDE_ENCODE: "add.rn.f64",
    GEMM: "st.shared.f32 bar.sync ld.shared.v4.f32 fma.rn.f32",
}
# The entries of a launcher, for a warp and for a block.
PLAIN = ("_Z13warp_per_itemI{}Evv", "_Z14block_per_itemI{}Evv")
KOKKOS = ("_Z6launchI11WarpPerItemI{}EEvv", "_Z6launchI12BlockPerItemI{}EEvv")


def run(*words):
    command = [sys.executable, ROOT / "scripts/lib/check_ptx.py", *words]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def check(tmp_path, kernels, *words, entries=PLAIN, line="\t@%p1 {} \t%f1, %f2;\n"):
    path = tmp_path / "kernels.ptx"
    with path.open("w") as ptx:
        for body, instructions in kernels.items():
            lines = "".join(line.format(one) for one in instructions.split())
            ptx.write(f".visible .entry {entries[body == GEMM].format(body)}(\n)\n{{\n{lines}}}\n")
    return run(path, *words)


@pytest.mark.parametrize("entries", [PLAIN, KOKKOS])
def test_sound_code_passes(tmp_path, entries):
    done = check(tmp_path, SOUND, entries=entries)
    assert (done.returncode, done.stdout) == (0, "6 functions in PTX, 0 faults\n"), done.stderr


@pytest.mark.parametrize(
    ("kernel", "instruction", "fault"),
    [
        (GEMM, "sqrt.approx.f32", "is approximate"),
        (ENCODE, "div.full.f32", "is approximate"),
        (WIDE_ENCODE, "mul.rn.ftz.f32", "flushes subnormals"),
        (GEMM, "fma.rn.ftz.f32", "flushes subnormals"),
        (UPDATE, "mul.f32", "may be contracted"),
        (GEMM, "add.f32x2", "may be contracted"),
        (UPDATE, "fma.rn.f32", "is fused"),
        (GEMM, "fma.rz.f32", "is fused"),
        (GEMM, "mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32", "adds in no fixed order"),
        (REDUCE, "red.global.add.f32", "adds in no fixed order"),
        (GEMM, "st.local.f32", "shows that the sums are not in registers"),
        (UPDATE, "mul.rn.f64", "is fp64 in an fp32 kernel"),
        (ENCODE, "div.rn.f64", "is fp64 in an fp32 kernel"),
        (MIXED_DECODE, "div.rn.f64", "is fp64 in an fp32 kernel"),
        (REDUCE, "div.rn.f64", "is fp64 in an fp32 kernel"),
    ],
)
def test_a_planted_instruction_is_found(tmp_path, kernel, instruction, fault):
    done = check(tmp_path, {**SOUND, kernel: f"{SOUND[kernel]} {instruction}"})
    assert done.returncode == 1
    assert f"{instruction} {fault}" in done.stderr


def test_inline_assembly_is_read(tmp_path):
    kernels = {**SOUND, REDUCE: "mul.f32"}
    done = check(tmp_path, kernels, line="\t{{ .reg .f32 t; {} t, %f1, %f2; }}\n")
    assert done.stdout == "6 functions in PTX, 1 faults\n"
    assert "mul.f32 may be contracted" in done.stderr


@pytest.mark.parametrize(
    ("kernel", "instruction", "replacement", "fault"),
    [
        (UPDATE, "ld.v4.f32", "ld.f32", "no ld moves 16 bytes"),
        (UPDATE, "st.v4.u32", "st.f32", "no st moves 16 bytes"),
        (GEMM, "ld.shared", "ld.global", "no ld moves 16 bytes of shared memory"),
        (GEMM, "st.shared", "st", "nothing is stored in shared memory"),
        (GEMM, "bar.sync", "bar.warp.sync", "the block has no barrier"),
        (GEMM, "fma.rn.f32", "mul.rn.f32 add.rn.f32", "no multiply-add is fused"),
    ],
)
def test_a_missing_instruction_is_found(tmp_path, kernel, instruction, replacement, fault):
    done = check(tmp_path, {**SOUND, kernel: SOUND[kernel].replace(instruction, replacement)})
    assert done.returncode == 1
    assert fault in done.stderr


def test_only_the_expected_kinds_must_be_there(tmp_path):
    gemm = {GEMM: SOUND[GEMM]}
    assert check(tmp_path, gemm, "--expect=gemm").returncode == 0
    assert "no codec kernel" in check(tmp_path, gemm, "--expect=gemm", "--expect=codec").stderr
    assert "no update kernel" in check(tmp_path, gemm).stderr
    assert "no gemm kernel" in check(tmp_path, {UPDATE: SOUND[UPDATE]}).stderr


def test_renamed_entries_do_not_pass_unchecked(tmp_path):
    done = check(tmp_path, SOUND, entries=("_Z3runI{}Evv",) * 2)
    assert done.returncode == 1
    assert done.stderr.count("none was checked") == 4


def test_a_file_without_code_is_refused(tmp_path):
    other = tmp_path / "other.ptx"
    assert "cannot check" in run(other).stderr
    other.write_text(".version 9.0\n")
    assert f"{other} holds no code" in check(tmp_path, SOUND, other).stderr
