#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include <fusedstep/suite/checkpoint/header.hpp>

// All that is asked of HDF5. A build without it has these functions too, which then refuse.
namespace fusedstep::checkpoint {

inline void require_hdf5() {
  if (hdf5_library().empty())
    throw Refusal("this build has no HDF5, which checkpoints need; see docs/building.md");
}

/// Writes all of a file but the arrays' values, for which it leaves room. Its bytes depend on the
/// header alone.
void lay_out_file(const std::string& path, const Header& header);

/// Whether the transport's ranks can have one file open together.
bool can_write_together(const Transport& transport);

/// Throws `Damaged` where it cannot read, and `std::runtime_error` where it cannot write.
class File {
 public:
  enum class Access : std::uint8_t { read, write };

  /// With `together`, opening and closing are collective.
  File(const std::string& path, Access access, const Transport* together = nullptr);
  ~File();
  File(const File&) = delete;
  File& operator=(const File&) = delete;

  /// Throws `Refusal` for a later version of the format.
  Header read_header();
  /// Where in the file a dataset's values lie in one run. One that a tool has compressed has none.
  std::optional<std::int64_t> position_of(const std::string& array);
  /// `offset` is within the dataset.
  void read(const std::string& array, std::int64_t offset, std::span<std::byte> bytes);
  void write(const std::string& array, std::int64_t offset, std::span<const std::byte> bytes);
  void close();

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace fusedstep::checkpoint
