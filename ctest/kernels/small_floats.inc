// From scripts/peers/small_floats.py, with ml_dtypes 0.7.0.
constexpr SmallFloat small_floats[] = {
    {"bf16", 16, 0xae864f38855e2325, 0x8365a81634ebef55},
    {"f16", 16, 0xa29fcd307f1d2325, 0xa147aa1c9a893755},
    {"fp8", 8, 0x08993af4628bb725, 0x9a5e041689aac885},
    {"mxfp4", 4, 0x00737516397f6465, 0x0f0bf15ccf9081d5},
};
constexpr std::uint64_t all_scales = 0x56f9e0582b6bb725;
