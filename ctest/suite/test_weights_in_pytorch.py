"""PyTorch gets the report's accuracy from saved weights, with the function in the manual."""

import gzip
import os
import re
import sys
from pathlib import Path

import pytest
from conftest import FASHION, ROOT, metrics_of

PREFIX = Path(os.environ.get("FUSEDSTEP_PREFIX") or Path.home() / ".local/share/fusedstep")


@pytest.fixture(scope="module")
def torch():
    sys.path += map(str, PREFIX.glob("safetensors/lib/python*/site-packages"))
    reason = "PyTorch or safetensors is missing; see scripts/setup --tests"
    pytest.importorskip("safetensors", reason=reason)
    module = pytest.importorskip("torch", reason=reason)
    module.set_num_threads(1)
    return module


@pytest.fixture(scope="module")
def held_out(torch):
    """Fashion-MNIST's test images and labels."""
    if not FASHION.is_dir():
        pytest.skip("Fashion-MNIST is not installed")

    def values(name, start):
        content = bytearray(gzip.decompress((FASHION / name).read_bytes()))
        return torch.frombuffer(content, dtype=torch.uint8)[start:]

    images = values("t10k-images-idx3-ubyte.gz", 16).reshape(-1, 28, 28)
    return images, values("t10k-labels-idx1-ubyte.gz", 8).long()


def documented_loader():
    manual = (ROOT / "docs/training.md").read_text()
    (code,) = re.findall(r"```python\n(import torch.*?)```", manual, re.DOTALL)
    names = {}
    exec(code, names)
    return names["load_perceptron"]


@pytest.mark.parametrize("words", ["--async", "--dtype=bf16", "--dtype=f16 --fp32-layers=first"])
def test_pytorch_gets_the_accuracy_and_the_loss_of_the_report(program, torch, held_out, words):
    training = ("--widths=784-17-13-10", "--steps=60", "--lr=0.01", "-c0", *words.split())
    (case,) = program.trained(*training, "--save-weights=w.safetensors")
    images, labels = held_out
    with torch.no_grad():
        logits = documented_loader()(str(program.folder / "w.safetensors"))(images)
    metrics = metrics_of(case)
    assert metrics["accuracy"] > 0.5
    # The order of the sums differs, which may decide a near tie.
    correct = int((logits.argmax(1) == labels).sum())
    assert correct == pytest.approx(metrics["accuracy"] * len(labels), abs=2.5)
    loss = float(torch.nn.functional.cross_entropy(logits, labels))
    assert loss == pytest.approx(metrics["loss"], rel=2e-5)
