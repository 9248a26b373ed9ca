// This file replaces those of hdf5/ in a build without HDF5.
#include <fusedstep/suite/checkpoint/file.hpp>

namespace fusedstep::checkpoint {

struct File::Impl {};

std::string hdf5_library() { return ""; }

void silence_hdf5() {}

void create_file(const std::string& /*path*/, const Header& /*header*/) { require_hdf5(); }

bool supports_parallel_write(const Transport& /*transport*/) { return false; }

// No `File` is ever built, so the rest cannot be reached.
File::File(const std::string& /*path*/, Access /*access*/, const Transport* /*parallel_ranks*/) {
  require_hdf5();
}
File::~File() = default;
Header File::read_header() { return {}; }
std::optional<std::int64_t> File::position_of(std::string_view /*dataset*/) { return {}; }
void File::read(std::string_view /*dataset*/, std::int64_t /*offset*/,
                std::span<std::byte> /*bytes*/) {}
void File::write(std::string_view /*dataset*/, std::int64_t /*offset*/,
                 std::span<const std::byte> /*bytes*/) {}
void File::close() {}

}  // namespace fusedstep::checkpoint
