#include <algorithm>

#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/suite/checkpoint/file.hpp>
#include <fusedstep/suite/checkpoint/hdf5/handles.hpp>

namespace fusedstep::checkpoint {

struct File::Impl {
  /// Runs `work` without HDF5's printing. An error in a file that is being read becomes `Damaged`.
  template <class Work>
  auto translating_errors(const Work& work) {
    const h5::SilencedErrors silenced;
    try {
      return work();
    } catch (const h5::Error& error) {
      if (access == Access::read)
        throw Damaged(detail::concat("HDF5 cannot read it (", error.what(), ')'));
      throw;
    }
  }

  void open_dataset(std::string_view path) {
    if (path == open_path) return;
    open_path.clear();
    dataset = h5::Id(H5Dopen2(file, std::string(path).c_str(), H5P_DEFAULT));
    type = h5::Id(H5Dget_type(dataset));
    space = h5::Id(H5Dget_space(dataset));
    shape.resize(h5::checked(H5Sget_simple_extent_ndims(space)));
    h5::checked(H5Sget_simple_extent_dims(space, shape.data(), nullptr));
    open_path = path;
  }

  /// Selects the largest hyperslab that starts at the value `first` and has at most `count`
  /// consecutive values, and returns its shape. In a 4x10 dataset, the 25 values from 7 on take
  /// three calls, which select 1x3, 2x10 and 1x2.
  std::vector<hsize_t> select(hsize_t first, hsize_t count) const {
    std::vector<hsize_t> start(shape.size());
    std::vector<hsize_t> box(shape.size(), 1);
    bool is_whole = true;  // Whether the box spans all faster axes.
    for (std::size_t axis = shape.size(); axis-- > 0; first /= shape[axis], count /= shape[axis]) {
      start[axis] = first % shape[axis];
      if (is_whole) box[axis] = std::min(count, shape[axis] - start[axis]);
      is_whole = is_whole && box[axis] == shape[axis];
    }
    if (!shape.empty())
      h5::checked(
          H5Sselect_hyperslab(space, H5S_SELECT_SET, start.data(), nullptr, box.data(), nullptr));
    return box;
  }

  template <class Byte, class Move>
  void transfer(std::string_view path, std::int64_t offset, std::span<Byte> bytes, Move move) {
    translating_errors([&] {
      open_dataset(path);
      const std::size_t width = H5Tget_size(type);
      for (std::size_t done = 0; done < bytes.size();) {
        const std::vector<hsize_t> box =
            select((offset + done) / width, (bytes.size() - done) / width);
        const h5::Id memory(H5Screate_simple(static_cast<int>(box.size()), box.data(), nullptr));
        const hssize_t values = H5Sget_simple_extent_npoints(memory);
        if (values < 1) throw h5::Error("a part of a value was asked for");
        h5::checked(move(dataset, type, memory, space, H5P_DEFAULT, &bytes[done]));
        done += values * width;
      }
    });
  }

  Access access;
  h5::Id file = {}, dataset = {}, type = {}, space = {};
  std::string open_path = {};
  std::vector<hsize_t> shape = {};
};

std::string hdf5_library() {
#ifdef H5_HAVE_PARALLEL
  const char* const kind = "parallel";
#else
  const char* const kind = "serial";
#endif
  return detail::concat(H5_VERS_MAJOR, '.', H5_VERS_MINOR, '.', H5_VERS_RELEASE, ", ", kind);
}

void silence_hdf5() { H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr); }

bool supports_parallel_write([[maybe_unused]] const Transport& transport) {
#ifdef H5_HAVE_PARALLEL
  return transport.size() > 1 && transport.mpi_communicator() != nullptr;
#else
  return false;
#endif
}

File::File(const std::string& path, Access access, [[maybe_unused]] const Transport* parallel_ranks)
    : impl_(std::make_unique<Impl>(Impl{.access = access})) {
  impl_->translating_errors([&] {
    const h5::Id list = h5::file_access();
#ifdef H5_HAVE_PARALLEL
    if (parallel_ranks != nullptr) {
      h5::checked(H5Pset_fapl_mpio(
          list, *static_cast<const MPI_Comm*>(parallel_ranks->mpi_communicator()), MPI_INFO_NULL));
    }
#endif
    impl_->file =
        h5::Id(H5Fopen(path.c_str(), access == Access::read ? H5F_ACC_RDONLY : H5F_ACC_RDWR, list));
  });
}

File::~File() {
  const h5::SilencedErrors silenced;
  impl_.reset();
}

Header File::read_header() {
  return impl_->translating_errors([&] { return h5::read_header(impl_->file); });
}

std::optional<std::int64_t> File::position_of(std::string_view dataset) {
  return impl_->translating_errors([&]() -> std::optional<std::int64_t> {
    impl_->open_dataset(dataset);
    const haddr_t position = H5Dget_offset(impl_->dataset);
    if (position > std::uint64_t{1} << 62) return std::nullopt;
    return static_cast<std::int64_t>(position);
  });
}

void File::read(std::string_view dataset, std::int64_t offset, std::span<std::byte> bytes) {
  impl_->transfer(dataset, offset, bytes, H5Dread);
}

void File::write(std::string_view dataset, std::int64_t offset, std::span<const std::byte> bytes) {
  impl_->transfer(dataset, offset, bytes, H5Dwrite);
}

void File::close() {
  impl_->translating_errors([&] {
    impl_->dataset = {};
    h5::checked(H5Fclose(impl_->file.release()));
  });
}

}  // namespace fusedstep::checkpoint
