#!/usr/bin/env python3
"""Prints a small perceptron with PyTorch's loss and gradients: ctest/kernels/torch_mlp.inc.

Inputs and weights are exact in fp32, and PyTorch computes in double.
"""

import itertools
import textwrap
from collections.abc import Iterable

from rounds import torch

WIDTHS = (7, 9, 5, 3)
SAMPLES = 6


def listed(values: Iterable[float]) -> str:
    return textwrap.fill("{" + ", ".join(f"{x:.9g}" for x in values) + "}", 96)


def declare(name: str, tensors: Iterable[torch.Tensor]) -> None:
    rows = ",\n".join(listed(tensor.flatten().tolist()) for tensor in tensors)
    print(f"const std::vector<std::vector<double>> torch_{name}{{\n{rows}}};")


def main() -> None:
    torch.manual_seed(0)
    layers = [torch.nn.Linear(*pair).double() for pair in itertools.pairwise(WIDTHS)]
    weights = [tensor for layer in layers for tensor in (layer.weight, layer.bias)]
    for tensor in weights:
        tensor.data = torch.randint(-64, 64, tensor.shape).double() / 64
    inputs = torch.randint(-64, 64, (SAMPLES, WIDTHS[0])).double() / 32
    labels = torch.randint(WIDTHS[-1], (SAMPLES,))
    values = inputs
    for layer in layers[:-1]:
        values = layer(values).relu()
    losses = torch.nn.functional.cross_entropy(layers[-1](values), labels, reduction="none")
    gradients = torch.autograd.grad(losses.sum(), weights)

    print(f"// From scripts/peers/mlp_gradients.py, with PyTorch {torch.__version__}.")
    print(f"const std::vector<std::int64_t> torch_widths{listed(WIDTHS)};")
    print(f"const std::vector<std::int32_t> torch_labels{listed(labels.tolist())};")
    print(f"const std::vector<double> torch_inputs{listed(inputs.flatten().tolist())};")
    print(f"const std::vector<double> torch_losses{listed(losses.tolist())};")
    declare("weights", weights)
    declare("gradients", gradients)


if __name__ == "__main__":
    main()
