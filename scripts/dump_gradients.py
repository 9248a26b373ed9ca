#!/usr/bin/env python3
"""Saves a PyTorch model's gradients for `fusedstep step --grads`.

In your own training loop, call `save_gradients` after `backward()`, before the gradients are
exchanged (under DistributedDataParallel, inside `no_sync()`). As a program, this trains a Hugging
Face language model on a text file for a few steps, and saves those. It needs torch and safetensors,
and as a program, transformers.
"""

import argparse
from pathlib import Path

import torch
from safetensors.torch import save_file


def save_gradients(model: torch.nn.Module, folder: str | Path, step: int, worker: int) -> None:
    gradients = {
        name: param.grad.detach().to_dense().to("cpu", copy=True).contiguous()
        for name, param in model.named_parameters()
        if param.grad is not None
    }
    Path(folder).mkdir(parents=True, exist_ok=True)
    save_file(gradients, str(Path(folder) / f"step{step}_worker{worker}.safetensors"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path, help="what to train on")
    parser.add_argument("folder", type=Path, help="a new or empty folder for the gradients")
    parser.add_argument("--model", default="gpt2", help="a name or a folder (default: gpt2)")
    parser.add_argument("--steps", type=int, default=4)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--tokens", type=int, default=256, help="for each worker in each step")
    given = parser.parse_args()
    if min(given.steps, given.workers, given.tokens - 1) < 1:
        parser.error("it takes at least one step, one worker and two tokens")
    if any(given.folder.glob("*.safetensors")):
        parser.error(f"{given.folder} already holds gradients")
    if not given.text.is_file():
        parser.error(f"there is no file {given.text}")

    from transformers import AutoModelForCausalLM, AutoTokenizer

    text = given.text.read_text(encoding="utf-8-sig", errors="replace")
    tokens = torch.tensor(AutoTokenizer.from_pretrained(given.model)(text).input_ids)
    needed = given.steps * given.workers * given.tokens
    if len(tokens) < needed:
        parser.error(f"{given.text} has {len(tokens)} tokens, but this needs {needed}")

    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_pretrained(given.model).train()
    optimizer = torch.optim.AdamW(model.parameters(), lr=5e-5)
    for step, batches in enumerate(tokens[:needed].view(given.steps, given.workers, 1, -1)):
        total = [torch.zeros_like(param) for param in model.parameters()]
        for worker, batch in enumerate(batches):
            model.zero_grad()
            loss = model(batch, labels=batch).loss
            loss.backward()
            save_gradients(model, given.folder, step, worker)
            print(f"step {step}, worker {worker}: loss {loss.item():.3f}")
            for summed, param in zip(total, model.parameters(), strict=True):
                summed += 0 if param.grad is None else param.grad
        for summed, param in zip(total, model.parameters(), strict=True):
            param.grad = summed / given.workers
        optimizer.step()


if __name__ == "__main__":
    main()
