"""Checkpoints of many small tensors, whose arrays are packed into one dataset."""

import re
import shutil

import pytest
from conftest import ROOT, strict_json
from saving import MANY, MODES, SAVED, SMALL, checksum_of, content, digest, flip_byte, opened

NEWEST = "saved/step_00000004.h5"
WORDS = (*MANY, "--schedule-steps=6")


def documented_reader(path):
    """Runs the manual's function for packed files, and returns the arrays by their paths."""
    manual = (ROOT / "docs/checkpoints.md").read_text()
    (recipe,) = re.findall(r"```python\n(import h5py.*?)```", manual, re.DOTALL)
    pytest.importorskip("h5py")
    names = {}
    exec(recipe, names)
    return names["read_packed"](path)


def test_the_hdf5_objects_do_not_grow_with_the_tensors(program):
    program.trained(*MANY, *MODES["async"], "--steps=4", "-c0", *SAVED)
    with opened(program.folder / NEWEST) as file:
        assert file.attrs["format"] == b"fusedstep-checkpoint/packed-1"
        assert set(file) == {"index", "notes", "progress", "settings", "values"}
        assert len(file["index"]) == 10


def test_the_plain_layout_keeps_a_dataset_for_each_of_many_tensors(program):
    words = (*MANY, "--optimizer=sgd", "--steps=4", "-c0")
    program.trained(*words, "--checkpoint-dir=packed")
    program.trained(*words, *SAVED, "--checkpoint-layout=plain")
    packed = documented_reader(program.folder / "packed/step_00000004.h5")
    with opened(program.folder / NEWEST) as file:
        assert file.attrs["format"] == b"fusedstep-checkpoint/1"
        assert file["weights/t1234"][...].tolist() == packed["weights/t1234"].tolist()


@pytest.mark.parametrize("more", [(), ("--per-rank",)])
def test_the_layout_may_change_with_every_job(program, more):
    words = (*SMALL, *MODES["async"], "--schedule-steps=6")
    resumed = (*words, *SAVED, *more, "--resume", "--keep=1")
    for steps, layout in ((2, "packed"), (4, "plain"), (6, "packed")):
        (case,) = program.trained(*resumed, f"--steps={steps}", f"--checkpoint-layout={layout}")
        assert case["details"].get("resumed_step", 0) == steps - 2
        (newest,) = content(program).values()
        assert (b"fusedstep-checkpoint/packed-1" in newest) == (layout == "packed")
    (unbroken,) = program.trained(*words, "--steps=6")
    assert (case["id"], case["digest"]) == (unbroken["id"], unbroken["digest"])


def test_the_benchmark_takes_the_layout(program):
    words = ("checkpoint", "--model=100x10", "--op=write")
    (auto,) = program.report(*words, "--checkpoint-layout=auto")["cases"]
    (packed,) = program.report(*words, "--checkpoint-layout=packed")["cases"]
    assert "layout" not in auto["id"]
    assert "/checkpoint_layout=packed/" in packed["id"]
    assert packed["digest"] == auto["digest"]
    assert packed["metrics"]["file_bytes"]["value"] < auto["metrics"]["file_bytes"]["value"]


def test_a_bad_layout_is_refused(program):
    for command in (("train", *SMALL, *SAVED), ("checkpoint",)):
        assert "auto, plain" in program.refusal(*command, "--checkpoint-layout=tight")
    assert "--checkpoint-dir" in program.refusal("train", *SMALL, "--checkpoint-layout=plain")


def test_a_stored_file_resumes(program):
    shutil.copytree(ROOT / "ctest/checkpoint/packed_1", program.folder / "saved")
    (case,) = program.trained("--model=2001x1", "--optimizer=sgd", *SAVED, "--resume")
    assert case["details"]["resumed_step"] == 2
    assert case["digest"] == "ce25b40c44e58bed"


@pytest.mark.parametrize("mode", MODES)
def test_it_resumes_to_the_same_bits(program, mode):
    words = (*WORDS, *MODES[mode], "--dtype=bf16")
    program.trained(*words, "--steps=4", *SAVED)
    assert program.run("inspect", NEWEST).stdout.endswith("step 4, whole\n")
    (case,) = program.trained(*words, *SAVED, "--resume")
    assert case["details"]["resumed_step"] == 4
    assert case["digest"] == digest(program, *words)


def test_it_moves_between_gpu_and_cpu(program):
    words = (*MANY, "--optimizer=sgd", "--schedule-steps=3", "-c0")
    for steps, device in ((1, "cpu"), (2, "emulated"), (3, "cpu")):
        more = (f"--steps={steps}", f"--device={device}", *SAVED, "--resume")
        resumed = digest(program, *words, *more)
    assert resumed == digest(program, *words)


@pytest.mark.parametrize("dtype", ["f32", "bf16", "f16"])
def test_the_manuals_function_reads_what_a_plain_file_holds(program, dtype):
    # The first tensors of a model train alike, however many follow them.
    shapes = {"a/b": [3, 5], "größe": [7], **{f"t{i}": [2] for i in range(2000)}}
    words = ("--steps=4", f"--dtype={dtype}", "--schedule=constant", "-c0")
    program.trained("--model", program.write("many.json", shapes), *words, *SAVED)
    few = program.write("few.json", dict(list(shapes.items())[:3]))
    program.trained("--model", few, *words, "--checkpoint-dir=plain")
    arrays = documented_reader(program.folder / NEWEST)
    listed = strict_json(program.run("inspect", NEWEST, "--json").stdout)["arrays"]
    assert {path: list(array.shape) for path, array in arrays.items()} == {
        array["path"]: array["shape"] for array in listed
    }
    assert set(arrays["optimizer/step_counts"]) == {4}
    with opened(program.folder / "plain/step_00000004.h5") as plain:
        for path in ("weights/a%2Fb", "weights/größe", "optimizer/exp_avg/a%2Fb"):
            assert arrays[path].tolist() == plain[path][...].tolist()


def position_of(path, array):
    """Returns where the last byte of an array lies in a packed file."""
    row = list(documented_reader(path)).index(array)
    with opened(path) as file:
        return file["values"].id.get_offset() + int(file["index/value_starts"][row + 1]) - 1


@pytest.mark.parametrize("layout", [(), ("--per-rank",)])
@pytest.mark.parametrize("array", ["weights/t1234", "residuals/first/2/t7", "index/paths"])
def test_damage_is_named_and_passed_over(program, array, layout):
    words = (*MANY, *MODES["sign"], "--steps=4", "--checkpoint-every=3", *SAVED, *layout)
    unbroken = digest(program, *words)
    whole = content(program)
    (path,) = (program.folder / "saved").glob("**/step_00000004.h5")
    with opened(path) as file:
        at = file[array].id.get_offset() if array in file else position_of(path, array)
    flip_byte(path, at)
    reason = f"the checksum of {array} does not hold"
    assert reason in program.run("inspect", "saved", code=1).stdout
    done = program.run("train", *words, "--resume")
    assert f"{reason}; falling back to step 3" in done.stderr
    assert unbroken in done.stdout
    assert content(program) == whole


def with_item(place, value):
    def change(column):
        column[place] = value
        return column

    return change


UNFIT = "the columns of its index do not fit together"
BAD_INDICES = [
    ("path_starts", with_item(5, 2**62), UNFIT),
    ("path_starts", with_item(0, -1), UNFIT),
    ("shape_starts", with_item(-1, 2**40), UNFIT),
    ("run_starts", lambda column: column[:-1], UNFIT),
    ("value_starts", lambda column: column[:0], UNFIT),
    ("value_starts", with_item(3, -8), UNFIT),
    ("checksums", lambda column: column[1:], UNFIT),
    ("types", lambda column: column[1:], UNFIT),
    ("column_major", lambda column: column[1:], UNFIT),
    ("types", with_item(-1, 6), "weights/t999 is of an unknown type"),
    ("types", lambda column: column.astype("<i8"), "index/types is not a list of u8"),
    ("paths", with_item(-1, ord("8")), "weights/t998 is listed twice or out of order"),
    ("shapes", with_item(-1, 2**62 + 130), "weights/t999 has a shape that does not fit"),
    ("shapes", with_item(-1, -130), "weights/t999 has a shape that does not fit"),
    ("value_starts", with_item(-1, 2**62), "weights/t999 has a shape that does not fit"),
    ("runs", with_item(0, 2**63 - 4), "residuals/first/0/t0 has impossible runs"),
    ("runs", with_item(1, 4), "residuals/first/0/t0 has impossible runs"),
    ("runs", lambda column: column[1:], "index/runs has the impossible size"),
]


def test_an_index_that_a_tool_has_spoilt_is_refused(program):
    program.trained(*MANY, *MODES["sign"], "--steps=4", *SAVED, "--per-rank", "-c0")
    spoilt = program.folder / "spoilt.h5"

    def reopened_without(name):
        shutil.copy(program.folder / "saved/ckpt_0/step_00000004.h5", spoilt)
        file = opened(spoilt, "r+")
        return file, file.pop(name)[...]

    for name, change, reason in BAD_INDICES:
        file, column = reopened_without(f"index/{name}")
        with file:
            file[f"index/{name}"] = column = change(column)
            file[f"index/{name}"].attrs.create("checksum", checksum_of(column), dtype="<u8")
        assert reason in program.refusal("inspect", spoilt), name

    file, values = reopened_without("values")
    with file:
        file["values"] = values[:-1]
    assert "values are not as long as its index says" in program.refusal("inspect", spoilt)

    # Only the first byte of this column is written, so the file is sparse.
    file, _ = reopened_without("index/paths")
    with file:
        file.create_dataset("index/paths", (2**31 + 1,), "u1")[0] = 1
    assert "index/paths has the impossible size" in program.refusal("inspect", spoilt)
    spoilt.unlink()
