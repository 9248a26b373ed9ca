"""train --save-weights, as far as it can be tested without PyTorch."""

import json
import statistics
import struct

import pytest
from conftest import SMALL_TRAINING, safetensors, write_data_set

BRIEF_TRAINING = (*SMALL_TRAINING, "--steps=3", "-c0")
SAVE = "--save-weights=w.safetensors"


def read(program):
    """Returns the saved file's metadata, its tensors' entries and its data."""
    content = (program.folder / "w.safetensors").read_bytes()
    (length,) = struct.unpack_from("<Q", content)
    assert length % 8 == 0
    header = json.loads(content[8 : 8 + length])
    return header.pop("__metadata__"), header, content[8 + length :]


def test_the_file_has_the_layers_and_the_standardisation(program):
    pixels = write_data_set(program.folder / "data")
    words = ("--data=data", "--widths=12-5-3", "--steps=3", "--dtype=bf16")
    (plain,) = program.trained(*words)
    (case,) = program.trained(*words, SAVE)
    assert (case["id"], case["digest"]) == (plain["id"], plain["digest"])
    metadata, tensors, _ = read(program)
    assert {name: (one["dtype"], one["shape"]) for name, one in tensors.items()} == {
        "fc1.weight": ("BF16", [5, 12]),
        "fc1.bias": ("BF16", [5]),
        "fc2.weight": ("F32", [3, 5]),
        "fc2.bias": ("F32", [3]),
    }
    assert tensors["fc2.weight"]["data_offsets"][0] % 4 == 0
    assert (metadata["digest"], metadata["widths"]) == (case["digest"], "12-5-3")

    def fp32(number):
        return struct.unpack("f", struct.pack("f", number))[0]

    assert float(metadata["input_mean"]) == fp32(statistics.fmean(pixels))
    assert fp32(1 / float(metadata["input_std"])) == fp32(1 / statistics.pstdev(pixels))


def test_the_bytes_depend_on_neither_the_device_nor_an_earlier_file(program):
    files = []
    for more in ("--threads=1", "--device=emulated"):
        program.trained(*BRIEF_TRAINING, "--async", more, SAVE)
        files.append((program.folder / "w.safetensors").read_bytes())
    assert files[0] == files[1]


def test_a_model_that_does_not_move_is_saved_as_it_was_read(program):
    values = struct.pack("<1100000f", *range(1100000))
    header = {
        "a": {"dtype": "F32", "shape": [1000, 1100], "data_offsets": [0, len(values)]},
        "b": {"dtype": "F32", "shape": [0], "data_offsets": [len(values)] * 2},
    }
    model = program.write("model.safetensors", safetensors(header, values))
    still = ("--optimizer=sgd", "--lr=0", "--steps=1", "--workers=1", "-c0")
    (first,) = program.trained("--model", model, *still, SAVE)
    metadata, tensors, data = read(program)
    assert (tensors, data) == (header, values)
    assert (metadata["task"], "input_mean" in metadata) == ("synthetic", False)
    (again,) = program.trained("--model=w.safetensors", *still)
    assert again["params"]["model_digest"] == first["params"]["model_digest"]
    assert "overwrite the input" in program.refusal("train", "--model=w.safetensors", SAVE)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ((SAVE, "--codec=exact,sign"), "--save-weights takes one training"),
        ((SAVE, "--out=./w.safetensors"), "--save-weights and --out are both"),
        (("--save-weights=theirs.safetensors",), "would overwrite a file that is not"),
        (("--save-weights=absent/w",), "cannot write absent/w"),
        (("--save-weights=.",), "it is a folder"),
        (("--save-weights=-",), "needs a path"),
        (("--save-weights=/dev/stdout",), "needs a file"),
    ],
)
def test_a_bad_file_is_refused_before_the_training(program, words, cause):
    program.write("theirs.safetensors", safetensors({"__metadata__": {"format": "pt"}}))
    assert cause in program.refusal("train", *BRIEF_TRAINING, *words)


def test_a_training_that_diverges_leaves_the_earlier_file(program):
    program.trained(*BRIEF_TRAINING, SAVE)
    before = program.contents()
    done = program.run("train", *BRIEF_TRAINING, "--optimizer=sgd", "--lr=1e30", SAVE, code=4)
    assert "w.safetensors is not written" in done.stderr
    assert program.contents() == before
    error = program.refusal("train", *BRIEF_TRAINING, "--out=w.safetensors")
    assert "would overwrite a file of weights" in error
