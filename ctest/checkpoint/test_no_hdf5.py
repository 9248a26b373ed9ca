"""These tests run only in a build without HDF5."""

from saving import SAVED, SMALL


def test_all_that_needs_it_is_refused(program):
    assert "no HDF5" in program.refusal("train", *SMALL, *SAVED)
    assert "no HDF5" in program.refusal("inspect", "any.h5")
    assert "no HDF5" in program.refusal("checkpoint", "--model=1x1")
