"""Every kernel that the program can launch on a plain CUDA stream must have device code.

nvcc's front end chooses which kernels to compile for the GPU, and the host's compiler chooses which
to launch. If they disagree about a template, the build succeeds, and the launch fails on a GPU.
"""

import re
import subprocess

import pytest

KERNEL = re.compile(r"\b_ZN9fusedstep6detailL?\d+(?:warp|block)_per_item\w+")


def output_of(*command, given=None):
    return subprocess.run(command, input=given, capture_output=True, text=True, check=True).stdout


def kernels_in(text):
    # A kernel's name on the host may be mangled as that of a static function.
    mangled = "\n".join(KERNEL.findall(text))
    return set(output_of("c++filt", "--no-recurse-limit", given=mangled).splitlines())


def test_every_launched_kernel_is_registered_with_cuda(program):
    if "plain" not in program.offers()["kernel_launchers"]["gpu"]:
        pytest.skip("this build has no CUDA launcher")
    symbols = output_of("nm", program.path)
    if not symbols:
        pytest.skip("the program is stripped")
    launched = kernels_in(symbols)
    # nvcc registers each kernel that it has compiled by its name, which is thus among the data.
    registered = kernels_in(output_of("strings", "--data", program.path))
    assert any("UpdateBody" in name for name in launched)
    assert sorted(launched - registered) == []
