"""The PTX check must object to each fault that it is there for."""

import subprocess
import sys

import pytest
from conftest import ROOT

# UpdateBody<Adam<float>, StorageOf<(Type)0, (Type)0, (Type)0>>, and so on.
UPDATE = "_Z3runI10UpdateBodyI4AdamIfE9StorageOfIL4Type0ELS4_0ELS4_0EEEEvv"
ENCODE = "_Z3runI10EncodeBodyI4Sign11PlainValuesIfEEEvv"
MIXED_DECODE = "_Z3runI10DecodeBodyI4Sign11MixedValuesEEvv"
REDUCE = "_Z3runI10ReduceBodyI4SignfEEvv"
WIDE_ENCODE = "_Z3runI10EncodeBodyI4Sign11PlainValuesIdEEEvv"
PRODUCT = "_Z3runI8GemmBodyEvv"
SOUND = {
    UPDATE: "ld.v4.f32 mul.rn.f32 div.rn.f32 sqrt.rn.f32 st.v4.u32",
    ENCODE: "add.rn.f32 cvt.rn.f32.f64",
    MIXED_DECODE: "add.rn.f32",
    REDUCE: "add.rn.f32",
    WIDE_ENCODE: "add.rn.f64",
    PRODUCT: "fma.rn.f32",
}


def check(tmp_path, kernels):
    path = tmp_path / "kernels.ptx"
    with path.open("w") as ptx:
        for name, instructions in kernels.items():
            lines = "".join(f"\t@%p1 {one} \t%f1, %f2;\n" for one in instructions.split())
            ptx.write(f".visible .entry {name}(\n)\n{{\n{lines}}}\n")
    command = [sys.executable, ROOT / "scripts/lib/check_ptx.py", path]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_sound_code_passes(tmp_path):
    done = check(tmp_path, SOUND)
    assert (done.returncode, done.stdout) == (0, "6 functions in PTX, 0 faults\n"), done.stderr


@pytest.mark.parametrize(
    ("kernel", "instruction", "fault"),
    [
        (PRODUCT, "sqrt.approx.f32", "is approximate"),
        (ENCODE, "div.full.f32", "is approximate"),
        (WIDE_ENCODE, "mul.rn.ftz.f32", "flushes subnormals"),
        (UPDATE, "mul.f32", "may be contracted"),
        (UPDATE, "fma.rn.f32", "is fused"),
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


def test_narrow_accesses_are_found(tmp_path):
    assert "no st moves 16 bytes" in check(tmp_path, {**SOUND, UPDATE: "ld.v4.f32 st.f32"}).stderr


def test_renamed_kernels_do_not_pass_unchecked(tmp_path):
    assert "none was checked" in check(tmp_path, {PRODUCT: "fma.rn.f32"}).stderr
