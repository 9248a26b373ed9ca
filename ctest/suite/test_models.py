import json
import math
import struct

import pytest
from conftest import safetensors

WEIGHTS = [1.0, -0.5, 3.0, 2.0**-20, 0.0, -49152.0]  # Exact in every type; one subnormal in F16.
PACKED = {
    "F64": struct.pack("<6d", *WEIGHTS),
    "F32": struct.pack("<6f", *WEIGHTS),
    "F16": struct.pack("<6e", *WEIGHTS),
    "BF16": b"".join(struct.pack("<f", weight)[2:] for weight in WEIGHTS),
}


def entry(dtype="F32", shape=(2, 3), offsets=(0, 24)):
    return {"dtype": dtype, "shape": shape, "data_offsets": offsets}


def shapes(program, model):
    return json.loads(program.run("info", "--model", model).stdout)


@pytest.mark.parametrize(
    ("model", "tensors", "values"),
    [
        ("gpt2", 148, 124_439_808),
        ("bert_base", 199, 109_482_240),
        ("resnet50", 161, 25_557_032),
        ("MobileNet-V2", 158, 3_504_872),
        ("10000X256", 10_000, 2_560_000),
        ("4x16K", 4, 65_536),
        ("1k x 1.5M", 1024, 1_610_612_736),
    ],
)
def test_presets_have_the_published_sizes(program, model, tensors, values):
    found = shapes(program, model)
    assert len({tensor["name"] for tensor in found}) == len(found) == tensors
    assert sum(math.prod(tensor["shape"]) for tensor in found) == values


@pytest.mark.parametrize("dtype", PACKED)
def test_the_files_weights_are_used(program, dtype):
    data = PACKED[dtype]
    content = safetensors({"w": entry(dtype, offsets=(0, len(data)))}, data)
    model = program.write("my model, 1.safetensors", content)
    # With a rate of 0 the digest is that of the weights, which replay gives for explicit values.
    case = program.write(
        "case.json", {"optimizer": {"name": "sgd"}, "params": [WEIGHTS], "steps": []}
    )
    expected = json.loads(program.run("replay", case).stdout)["digest"]
    assert program.digests("optim", "--model", model, "--lr", 0) == [expected]


def test_a_tensor_longer_than_a_slice_is_read_whole(program):
    weights = [float(i % 2039) for i in range(150_000)]
    header = {"w": entry("F16", [len(weights)], (0, 2 * len(weights)))}
    model = program.write("m.safetensors", safetensors(header, struct.pack("<150000e", *weights)))
    case = program.write(
        "case.json", {"optimizer": {"name": "sgd"}, "params": [weights], "steps": []}
    )
    expected = json.loads(program.run("replay", case).stdout)["digest"]
    assert program.digests("optim", "--model", model, "--lr", 0) == [expected]


def test_counters_scalars_empty_tensors_and_metadata_are_ordinary(program):
    header = {
        "__metadata__": {"format": "pt"},
        "z": entry(offsets=(9, 33)),
        "count": entry("I64", (), (0, 8)),
        "mask": entry("BOOL", (1,), (8, 9)),
        "empty": entry(shape=(0, 4), offsets=(9, 9)),
        "scale": entry(shape=(), offsets=(33, 37)),
    }
    data = bytes(9) + PACKED["F32"] + struct.pack("<f", math.nan)
    model = program.write("m.safetensors", safetensors(json.dumps(header).encode() + b"  ", data))
    assert [tensor["name"] for tensor in shapes(program, model)] == ["empty", "scale", "z"]
    done = program.run("step", "--model", model, "--samples", 1)
    assert "left out as not F64, F32, F16 or BF16: 2" in done.stderr
    assert " right " in done.stdout
    nans = safetensors({"w": entry()}, struct.pack("<f", math.nan) * 6)
    program.run("optim", "--model", program.write(model, nans), "--plant-fault", 0, code=1)


DATA = PACKED["F32"]
TWICE = b'{"w": %s, "w": %s}' % ((json.dumps(entry()).encode(),) * 2)
DAMAGED = {
    "too short": b"\x01\x02",
    "claims 18446744073709551615 bytes": b"\xff" * 20,
    "truncated or not": safetensors({"w": entry()}, DATA)[:30],
    "truncated: this tensor ends at byte 24": safetensors({"w": entry()}, DATA[:-1]),
    "Git LFS": b"version 1 of a pointer\n",
    "not valid JSON": safetensors(b'{"w": ', DATA),
    "expected an object": safetensors([], DATA),
    '"w" is repeated': safetensors(TWICE, DATA),
    '"dtype" is missing': safetensors({"w": {"shape": [6], "data_offsets": [0, 24]}}, DATA),
    'unknown type "F33"': safetensors({"w": entry("F33")}, DATA),
    "take 28 bytes": safetensors({"w": entry(shape=[7])}, DATA),
    "span -24": safetensors({"w": entry(offsets=(24, 0))}, DATA),
    "a start and an end": safetensors({"w": entry(offsets=[0])}, DATA),
    "w.shape[0]: expected a whole number": safetensors({"w": entry(shape=(-2, -3))}, DATA),
    "too large": safetensors({"w": entry(shape=(2**62 + 3, 2))}, DATA),
    "overlaps": safetensors({"a": entry(), "b": entry()}, DATA),
    "follows bytes": safetensors({"w": entry(offsets=(4, 28))}, DATA + bytes(4)),
    "last 4 bytes": safetensors({"w": entry()}, DATA + bytes(4)),
    "no floating-point values": safetensors({"w": entry("I32")}, DATA),
    "w is quantized to F8_E4M3": safetensors({"w": entry("F8_E4M3", (4, 6))}, DATA),
    "fc.qweight is quantized to I32": safetensors({"fc.qweight": entry("I32")}, DATA),
}


@pytest.mark.parametrize("cause", DAMAGED)
def test_a_damaged_or_lying_file_is_refused(program, cause):
    model = program.write("m.safetensors", DAMAGED[cause])
    message = program.refusal("optim", "--model", model, "--out", "report.json")
    assert model in message
    assert cause in message


@pytest.mark.parametrize(
    "listing",
    [
        [{"name": "a", "shape": [2, 3]}, {"name": "b", "shape": [6]}],
        [["a", [2, 3]], ["b", [6]]],
        {"a": [2, 3], "b": [6]},
    ],
)
def test_a_list_of_shapes_is_a_model(program, listing):
    first, second = program.digests(
        "optim", "--model", program.write("m.json", listing), "--model", "2x6"
    )
    assert first == second


def save_pretrained(program, folder, *shards):
    """Saves tensors of these names as Hugging Face does, each with values of its own."""
    (program.folder / folder).mkdir()
    program.write(f"{folder}/config.json", {"model_type": "tiny", "hidden_size": 3})
    places = {}
    for number, names in enumerate(shards, 1):
        part = f"-{number:05}-of-{len(shards):05}" if len(shards) > 1 else ""
        header = {name: entry(offsets=(24 * i, 24 * i + 24)) for i, name in enumerate(names)}
        data = b"".join(struct.pack("<6f", *WEIGHTS[1:], ord(name)) for name in names)
        program.write(f"{folder}/model{part}.safetensors", safetensors(header, data))
        places |= dict.fromkeys(names, f"model{part}.safetensors")
    if len(shards) > 1:
        program.write(f"{folder}/model.safetensors.index.json", {"weight_map": places})


def test_a_saved_model_is_read_whole_whichever_of_its_files_is_given(program):
    save_pretrained(program, "one", "abc")
    save_pretrained(program, "two", "ca", "b")
    save_pretrained(program, "bare", "b", "c", "a")
    (program.folder / "bare/model.safetensors.index.json").unlink()
    paths = [path for folder in program.folder.iterdir() for path in (folder, *folder.iterdir())]
    cases = program.report("optim", *(f"--model={path}" for path in paths))["cases"]
    assert len(cases) == 13
    assert len({(case["digest"], case["params"]["model_digest"]) for case in cases}) == 1


def test_a_missing_shard_is_named_and_one_that_was_copied_away_stands_alone(program):
    save_pretrained(program, "m", "a", "b")
    first = "m/model-00001-of-00002.safetensors"
    (program.folder / "m/model-00002-of-00002.safetensors").unlink()
    for path in ("m", first):
        assert "00002-of-00002" in program.refusal("info", "--model", path)
    (program.folder / "m/model.safetensors.index.json").unlink()
    assert "00002-of-00002" in program.refusal("info", "--model", "m")
    assert "only this one of its 2 shards" in program.run("info", "--model", first).stderr


def test_a_folder_without_one_model_says_what_to_give(program):
    save_pretrained(program, "m", "a")
    weights = (program.folder / "m/model.safetensors").rename(program.folder / "a.safetensors")
    assert ".safetensors files" in program.refusal("info", "--model", "m/config.json")
    program.write("b.safetensors", weights.read_bytes())
    assert "a.safetensors" in program.refusal("info", "--model", ".")
