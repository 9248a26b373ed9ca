// In place of the files of hdf5/, in a build without that library.
#include <fusedstep/suite/checkpoint/file.hpp>

namespace fusedstep::checkpoint {

struct File::Parts {};

std::string hdf5_library() { return ""; }

void silence_hdf5() {}

void lay_out_file(const std::string& /*path*/, const Header& /*header*/) { require_hdf5(); }

bool can_write_together(const Transport& /*transport*/) { return false; }

// No `File` is ever built, so the rest cannot be reached.
File::File(const std::string& /*path*/, Access /*access*/, const Transport* /*together*/) {
  require_hdf5();
}
File::~File() = default;
Header File::read_header() { return {}; }
std::optional<std::int64_t> File::position_of(const std::string& /*array*/) { return {}; }
void File::read(const std::string& /*array*/, std::int64_t /*offset*/,
                std::span<std::byte> /*bytes*/) {}
void File::write(const std::string& /*array*/, std::int64_t /*offset*/,
                 std::span<const std::byte> /*bytes*/) {}
void File::close() {}

}  // namespace fusedstep::checkpoint
