#!/usr/bin/env python3
"""Times PyTorch's fused AdamW and fusedstep's in turns. optim.py has the other cases and peers."""

import argparse
import sys

import torch_peers
from rounds import compare, parse_arguments, torch

if __name__ == "__main__":
    arguments = parse_arguments(argparse.ArgumentParser(description=__doc__))
    title = f"AdamW, PyTorch {torch.__version__} with fused=True"
    sys.exit(0 if compare(arguments, title, [], {"PyTorch": torch_peers.fused("AdamW")}) else 4)
