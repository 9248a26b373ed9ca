#!/usr/bin/env python3
"""Prints what ml_dtypes gives for the small floats, as ctest/kernels/small_floats.inc holds it.

For each type there are two checksums: of the values of all codes, and of the values that numbers
round to at each tie between two codes and one fp32 step to either side of it.
"""

import ml_dtypes
import numpy as np

TYPES = {
    "bf16": (ml_dtypes.bfloat16, 16),
    "f16": (np.float16, 16),
    "fp8": (ml_dtypes.float8_e4m3fn, 8),
    "mxfp4": (ml_dtypes.float4_e2m1fn, 4),
}


def checksum(values: np.ndarray) -> str:
    """FNV-1a over the fp32 words, with one NaN for all."""
    total = 0xCBF29CE484222325
    for word in np.where(np.isnan(values), 0x7FC00000, values.view(np.uint32)).tolist():
        total = (total ^ word) * 0x100000001B3 % 2**64
    return f"0x{total:016x}"


def all_values(kind: type, bits: int) -> np.ndarray:
    codes = np.arange(2**bits).astype(np.uint16 if bits == 16 else np.uint8)
    return codes.view(kind).astype(np.float32)


def near_ties(values: np.ndarray) -> np.ndarray:
    sizes = values[np.isfinite(values) & ~np.signbit(values)].astype(np.float64)
    ties = ((sizes[:-1] + sizes[1:]) / 2).astype(np.float32)
    below, above = (np.nextafter(ties, np.float32(end)) for end in (0, np.inf))
    return np.stack([below, ties, above, -ties], axis=1).ravel()


def main() -> None:
    print(f"// From scripts/peers/small_floats.py, with ml_dtypes {ml_dtypes.__version__}.")
    print("constexpr SmallFloat small_floats[] = {")
    with np.errstate(invalid="ignore"):
        for name, (kind, bits) in TYPES.items():
            values = all_values(kind, bits)
            rounded = near_ties(values).astype(kind).astype(np.float32)
            print(f'    {{"{name}", {bits}, {checksum(values)}, {checksum(rounded)}}},')
        print("};")
        scales = checksum(all_values(ml_dtypes.float8_e8m0fnu, 8))
    print(f"constexpr std::uint64_t all_scales = {scales};")


if __name__ == "__main__":
    main()
