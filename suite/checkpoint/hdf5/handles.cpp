#include <fusedstep/suite/checkpoint/hdf5/handles.hpp>

namespace fusedstep::checkpoint::h5 {

void fail() {
  std::string cause;
  const auto take = [](unsigned /*depth*/, const H5E_error2_t* error, void* text) -> herr_t {
    auto& innermost = *static_cast<std::string*>(text);
    if (innermost.empty() && error->desc != nullptr) innermost = error->desc;
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, take, &cause);
  std::erase(cause, '\n');
  throw Error(cause.empty() ? "HDF5 failed" : cause);
}

Id type_of(StateType element) {
  if (element == StateType::f64) return Id(H5Tcopy(H5T_IEEE_F64LE));
  if (element == StateType::u8) return Id(H5Tcopy(H5T_STD_U8LE));
  if (element == StateType::i64) return Id(H5Tcopy(H5T_STD_I64LE));
  Id type(H5Tcopy(H5T_IEEE_F32LE));
  if (element == StateType::f32) return type;
  // HDF5 has no 16-bit floats of its own, so they are described by their bit fields.
  const std::size_t exponent = element == StateType::bf16 ? 8 : 5;
  checked(H5Tset_fields(type, 15, 15 - exponent, exponent, 0, 15 - exponent));
  checked(H5Tset_size(type, 2));
  checked(H5Tset_ebias(type, (std::size_t{1} << (exponent - 1)) - 1));
  return type;
}

Id file_access() {
  Id list(H5Pcreate(H5P_FILE_ACCESS));
  // From this format on, HDF5 has checksums on its own records.
  checked(H5Pset_libver_bounds(list, H5F_LIBVER_V18, H5F_LIBVER_V18));
  checked(H5Pset_sieve_buf_size(list, 0));
  // Blocks of metadata and of small data would leave gaps, in which no checksum could notice
  // damage.
  checked(H5Pset_meta_block_size(list, 0));
  checked(H5Pset_small_data_block_size(list, 0));
  checked(H5Pset_file_locking(list, false, true));  // The folder has its own lock.
  return list;
}

}  // namespace fusedstep::checkpoint::h5
