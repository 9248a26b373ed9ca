import gzip
import struct

import pytest
from conftest import BRIEF, FASHION

NAMES = ("train-images-idx3-ubyte", "train-labels-idx1-ubyte")
NAMES += tuple(name.replace("train", "t10k") for name in NAMES)
CODES = {"B": 8, "b": 9, "h": 11, "i": 12, "f": 13, "d": 14}
LABELS = [0, 2, 1, 2, 0]
PIXELS = [100 * (i == label) + i for label in LABELS for i in range(6)]


def idx(shape, values, kind="B"):
    header = struct.pack(f">xxBB{len(shape)}I", CODES[kind], len(shape), *shape)
    return header + struct.pack(f">{len(values)}{kind}", *values)


def data_set(program, folder="data", names=NAMES, kind="B", pack=bytes):
    (program.folder / folder).mkdir(exist_ok=True)
    for name, content in zip(
        names, [idx((5, 2, 3), PIXELS, kind), idx((5,), LABELS, kind)] * 2, strict=True
    ):
        program.write(f"{folder}/{name}", pack(content))
    return folder


def digest(program, data):
    return program.trained_digests("--data", data, "--widths", "6-4-3", "--steps", 3)


def test_every_type_packing_and_naming_gives_one_digest(program):
    plain = digest(program, data_set(program))
    for kind in "bhifd":
        assert digest(program, data_set(program, f"as {kind}{CODES[kind]}", kind=kind)) == plain
    zipped = [name + ".gz" for name in NAMES]
    assert digest(program, data_set(program, "zipped", zipped, pack=gzip.compress)) == plain
    assert digest(program, data_set(program, "data", zipped, pack=gzip.compress) + "/") == plain
    assert digest(program, data_set(program, "unzipped on the way", zipped)) == plain
    dotted = [name.replace("-idx", ".idx").upper() for name in NAMES]
    assert digest(program, data_set(program, "dotted", dotted)) == plain


def test_stray_files_and_torchvisions_folder_do_no_harm(program):
    plain = digest(program, data_set(program))
    data_set(program, "data/raw")
    for name in NAMES:
        (program.folder / "data" / name).unlink()
        program.write(f"data/raw/{name}:Zone.Identifier", "[ZoneTransfer]")
    program.write("data/raw/train_images.png", b"\x89PNG")
    assert digest(program, "data") == plain


def test_files_of_two_sets_are_not_mixed(program):
    data_set(program, names=[f"{'ab'[i // 2]}-{name}" for i, name in enumerate(NAMES)])
    assert "different data sets" in program.refusal("train", "--data", "data")


def test_one_of_several_sets_is_chosen_by_the_start_of_its_names(program):
    for part in ("digits", "letters"):
        data_set(program, names=[f"emnist-{part}-{n.replace('t10k', 'test')}" for n in NAMES])
    assert "could be the training images" in program.refusal("train", "--data", "data")
    assert digest(program, "data/emnist-digits")


def test_five_samples_in_batches_of_two_and_the_widths_of_the_data(program):
    words = ("--data", data_set(program), "--batch", 2, "--workers", 2, "--codec", "exact")
    (case,) = program.trained(*words, "--epochs", 8)
    assert (case["params"]["widths"], case["params"]["steps"]) == ("6-512-256-3", 24)
    assert case["details"]["test_curves"]["step"] == list(range(3, 25, 3))
    assert case["metrics"]["accuracy"]["value"] == 1


WHOLE = gzip.compress(idx((5, 2, 3), PIXELS), mtime=0)


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        (0, None, "has no training images"),
        (3, None, "has no test labels"),
        (0, b"", "the file is empty"),
        (0, b"<html>404</html>", "no IDX file"),
        (0, idx((5, 2, 3), PIXELS)[:9], "ends within its header"),
        (0, idx((5, 2, 3), PIXELS[:-1]), "29 of its 30 bytes"),
        (0, idx((5, 2, 3), [*PIXELS, 0]), "goes on after the 30 values"),
        (0, idx((2**32 - 1,) * 3, PIXELS), "the most is 2^34"),
        (0, idx((2**17, 2**16), PIXELS), "cut short"),
        (0, idx((0, 2, 3), []), "holds no values"),
        (0, idx((5, 6), [float("nan")] * 30, "f"), "value 0 is not a finite"),
        (0, WHOLE[:-12], "gzip stream is cut short"),
        (0, WHOLE[:-4], "gzip stream is cut short"),
        (0, WHOLE[:-8] + bytes(4) + WHOLE[-4:], "gzip stream is damaged"),
        (1, idx((4,), LABELS[:4]), "has 4 labels"),
        (1, idx((5, 2, 3), PIXELS), "labels are one number for each sample"),
        (3, idx((5,), [0, -1, 0, 0, 0], "i"), "label 1 is -1"),
        (2, idx((5, 5), PIXELS[:25]), "has 5"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_missing_damaged_or_mismatched_file_is_named(program, file, content, cause):
    path = program.folder / data_set(program) / NAMES[file]
    path.unlink() if content is None else path.write_bytes(content)
    message = program.refusal("train", "--data", "data")
    assert cause in message
    assert NAMES[file] in message


def test_data_that_do_not_fit_the_flags_are_refused(program):
    data = ("train", "--data", data_set(program))
    assert "no data at absent" in program.refusal("train", "--data", "absent")
    assert "is a file" in program.refusal("train", "--data", f"data/{NAMES[0]}")
    assert "has 6 values in a sample" in program.refusal(*data, "--widths", "784-10")
    assert "go up to 2" in program.refusal(*data, "--widths", "6-2")
    assert "would overwrite the input" in program.refusal(*data, "--trace", f"data/{NAMES[1]}")


def test_without_fashion_mnist_nothing_takes_its_place(program):
    def hidden(*words):
        script = f'[ ! -d {FASHION} ] || mount -t tmpfs none {FASHION.parent} && exec "$@"'
        start = ["unshare", "-rm"] if FASHION.is_dir() else []
        return program.launch([*start, "/bin/sh", "-c", script, "sh", program.path, *words])

    if hidden("--version").returncode != 0:
        pytest.skip("the installed data cannot be hidden without a mount namespace")
    done = hidden("train")
    assert done.returncode == 2
    assert "dataset-fashion-mnist" in done.stderr
    assert hidden("run", "--filter", "^train/", *BRIEF).returncode == 4
    (case,) = program.read_report("fusedstep-report.json")["cases"]
    assert case["status"] == "skipped"
    assert "dataset-fashion-mnist" in case["reason"]
