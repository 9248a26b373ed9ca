// A library that claims to be a recent NCCL, but has none of its other functions.

// NOLINTNEXTLINE(readability-identifier-naming): NCCL's name
extern "C" int ncclGetVersion(int* version) {
  *version = 23105;
  return 0;
}
