"""A checkpoint holds its recipe, so that --resume needs no other flag."""

import shlex
import shutil

import pytest
from conftest import RELEASED, ROOT, Program, strict_json, write_data_set
from saving import SAVED, content, digest, flip_value, forget_after, opened, saved_files

RESUMED = (*SAVED, "--resume")
# An epoch has four steps.
TINY = ("--data=synthetic", "--widths=9-6-5", "--batch=2048", "-c0")
RECIPES = {
    "default length": "--seed=7 --checkpoint-epochs=1 --no-overlap",
    "sgd": "--epochs=3 --optimizer=sgd --momentum=0.9 --nesterov --lr=0.03 --groups=2,1 --per-rank"
    " --codec=int4 --rounding=stochastic --by-column --seed=18446744073709551615 --clip-norm=0.1",
    "f16": "--steps=9 --dtype=f16 --fp32-layers=first --codec=sign --exact-below=0 --async"
    " --schedule=warmup --workers=ranks --checkpoint-every=2 --checkpoint-layout=packed",
    "searches": "--epochs=2 --auto-lr --search-steps=20 --auto-batch --max-batch=2048 --start=1024",
}


def forget_recipe(program):
    """Makes the checkpoints like those of the release, which have only settings."""
    for name in saved_files(program):
        with opened(program.folder / "saved" / name, "r+") as file:
            notes = file["notes"].attrs
            for key in [key for key in notes if key.startswith(("recipe.", "input_path"))]:
                del notes[key]


@pytest.mark.parametrize("name", RECIPES)
def test_no_flag_is_needed_for_the_id_the_digest_and_the_files_of_an_unbroken_run(program, name):
    (unbroken,) = program.trained(*TINY, *RECIPES[name].split(), *SAVED, "--keep=0")
    files = content(program)
    for step in (4, 99):
        forget_after(program, step)
        (resumed,) = program.trained(*RESUMED)
        assert (resumed["id"], resumed["digest"]) == (unbroken["id"], unbroken["digest"])
        assert (resumed["details"]["resumed_step"] == 4) == (step == 4)
        assert content(program) == files

    forget_after(program, 4)
    forget_recipe(program)
    assert digest(program, *RESUMED) == unbroken["digest"]


def test_a_run_that_stopped_early_or_is_extended_keeps_its_schedule(program):
    words = (*TINY, "--schedule=warmup", "--codec=sign")
    (unbroken,) = program.trained(*words, "--steps=20")
    program.trained(*words, "--epochs=1", "--schedule-steps=20", *SAVED)
    (resumed,) = program.trained(*RESUMED)
    assert (resumed["id"], resumed["digest"]) == (unbroken["id"], unbroken["digest"])

    (longer,) = program.trained(*words, "--epochs=8", "--schedule-steps=20")
    assert digest(program, *RESUMED, "--epochs=8") == longer["digest"]
    flip_value(program.folder / "saved/step_00000032.h5")
    (resumed,) = program.trained(*RESUMED)
    assert resumed["details"]["resumed_step"] == 28
    assert (resumed["id"], resumed["digest"]) == (longer["id"], longer["digest"])


def test_a_flag_that_agrees_in_another_spelling_changes_nothing(program):
    (first,) = program.trained(*TINY, "--codec=exact", "--steps=8", "--warmup-steps=25%", *SAVED)
    agreeing = "--warmup-steps=2 --lr=1e-3 --widths=9x6x5 --batch-per-worker=512 --workers=ranks"
    harmless = "--optimizer=AdamW --seed=0 --dtype=f32 --block=64,128 --threads=1"
    (resumed,) = program.trained(*RESUMED, *agreeing.split(), *harmless.split())
    assert (resumed["id"], resumed["digest"]) == (first["id"], first["digest"])


def test_a_flag_that_conflicts_is_named_with_both_values(program):
    program.trained(*TINY, "--steps=3", "--optimizer=sgd", "--momentum=0.5", "--codec=sign", *SAVED)
    for flag, change in {
        "--lr 0.5": "lr was 0.001, and is now 0.5",
        "--seed 9": "seed was 0, and is now 9",
        "--codec int8": "codec was sign, and is now int8",
        "--optimizer lion": "optimizer was sgd, and is now lion",
        "--weight-decay 0.3": "weight_decay was 0, and is now 0.3",
        "--schedule constant": "schedule was cosine over 3 steps, and is now constant",
        "--schedule-steps 77": "is now cosine over 77",
        "--state int8": "state was f32, and is now int8",
        "--dtype bf16": "dtype was f32, and is now bf16",
        "--clip-norm 1": "clip_norm was none, and is now 1",
        "--async": "async was false, and is now true",
        "--no-guard": "guard was true, and is now false",
        "--workers 2": "workers was 4, and is now 2",
        "--batch-per-worker 5": "batch was 2048, and is now 20",
        "--widths 9-5": "widths was 9-6-5, and is now 9-5",
        "--model 2x8": "is now the synthetic objective",
    }.items():
        error = program.refusal("train", *RESUMED, "--steps=3", *flag.split())
        assert f"{flag} conflicts with saved/step_00000003.h5: " in error
        assert change in error
    error = program.refusal("train", *RESUMED, "--lr=0.5", "--momentum=0.5", "--workers=2")
    assert ("--lr" in error, "--momentum" in error, "--workers" in error) == (True, False, True)


def test_data_are_found_from_another_folder_and_known_by_their_content(program):
    write_data_set(program.folder / "data")
    (first,) = program.trained("--data=data", "--widths=12-3", "--steps=2", *SAVED)
    elsewhere = Program(program.folder / "elsewhere")
    write_data_set(elsewhere.folder / "data", seed=1)
    resumed = ("--checkpoint-dir=../saved", "--resume")
    for words in ((), ("--data=../data/",)):
        (case,) = elsewhere.trained(*resumed, *words)
        assert (case["id"], case["digest"]) == (first["id"], first["digest"])
    assert "--data data conflicts" in elsewhere.refusal("train", *resumed, "--data=data")

    (program.folder / "data").rename(program.folder / "moved")
    error = program.refusal("train", *RESUMED)
    assert f"{program.folder.name}/data, so give --data" in error
    assert digest(program, *RESUMED, "--data=moved") == first["digest"]
    forget_recipe(program)
    assert "give --data as at first" in program.refusal("train", *RESUMED)


def test_a_model_in_the_home_folder_is_found_again(program):
    model = program.folder / program.write("model.json", {"w": [4, 5]})
    home = {"HOME": str(program.folder)}
    (first,) = program.trained("--model", model, "--steps=2", *SAVED, env=home)
    (resumed,) = program.trained(*RESUMED, env=home)
    assert (resumed["id"], resumed["digest"]) == (first["id"], first["digest"])
    model.unlink()
    assert "give --model" in program.refusal("train", *RESUMED, env=home)


@pytest.mark.parametrize(
    ("folder", "expected"),
    [
        (RELEASED / "checkpoint", "69d11a8aea505fcf"),
        (ROOT / "ctest/checkpoint/version_1/per_rank", "ffe839e21e271c13"),
        (ROOT / "ctest/checkpoint/packed_1", "ce25b40c44e58bed"),
    ],
)
def test_a_stored_checkpoint_without_a_recipe_needs_no_flag(program, folder, expected):
    shutil.copytree(folder, program.folder / "saved")
    assert "--lr 0.5 conflicts" in program.run("train", *RESUMED, "--lr=0.5", code=2).stderr
    assert digest(program, *RESUMED, "-c0") == expected


def test_inspect_shows_a_command_that_repeats_the_training_and_the_commit(program):
    first = digest(program, *TINY, *RECIPES["sgd"].split(), *SAVED)
    commit = program.read_report()["context"]["commit"] or "unknown"
    lines = program.run("inspect", "saved").stdout.splitlines()
    assert digest(program, *shlex.split(lines[1])[2:]) == first
    assert lines[2] == f"  written by commit {commit}"
    found = strict_json(program.run("inspect", "saved", "--json").stdout)[-1]
    assert (found["commit"], found["recipe"]["momentum"]) == (commit, "0.9")


def test_a_recipe_names_no_output_and_a_folder_may_be_empty_or_ruined(program):
    done = program.run("train", *TINY, "--steps=1", *RESUMED, "--trace=trace", "--save-weights=w")
    assert "saved holds no checkpoint, so the training starts afresh" in done.stderr
    for name in ("trace", "w"):
        (program.folder / name).unlink()
    program.run("train", *RESUMED)
    assert [path.name for path in program.folder.iterdir()] == ["saved"]

    newest = program.folder / "saved/step_00000001.h5"
    with opened(newest, "r+") as file:
        notes = file["notes"].attrs
        notes["recipe.out"] = notes["recipe.codec"]
    assert "the option 'out', which this version does not know" in program.refusal(
        "train", *RESUMED
    )
    newest.write_bytes(b"")
    assert "every checkpoint in saved is damaged" in program.refusal("train", *RESUMED)


def test_a_search_that_the_training_did_not_make_conflicts(program):
    program.trained(*TINY, "--steps=3", *SAVED)
    assert "--auto-lr conflicts" in program.run("train", *RESUMED, "--auto-lr", code=2).stderr


def test_a_mistyped_folder_does_not_replace_saved_weights(program):
    save = "--save-weights=w.safetensors"
    program.trained(*TINY, "--steps=3", *RESUMED, save)
    before = program.contents()
    done = program.run("train", "--checkpoint-dir=savde", "--resume", "--steps=3", save, code=2)
    assert "savde holds no checkpoint" in done.stderr
    assert program.contents() == before


def test_a_rank_that_was_slowed_before_the_resume_is_still_told_of(program):
    program.trained(*TINY, "--steps=3", "--schedule-steps=5", "--slow-rank=0", *SAVED)
    program.run("train", *RESUMED, "--out=resumed.json")
    assert "--slow-rank" in program.run("pin", "resumed.json", code=2).stderr
