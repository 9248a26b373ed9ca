#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <fusedstep/suite/checkpoint/header.hpp>

// The interface to HDF5. A build without HDF5 has these functions too, and they refuse.
namespace fusedstep::checkpoint {

inline void require_hdf5() {
  if (hdf5_library().empty())
    throw Refusal("this build has no HDF5, which checkpoints need; see docs/building.md");
}

/// Writes a file's metadata, and leaves space for the values of its arrays. The bytes depend on
/// the header alone.
void create_file(const std::string& path, const Header& header);

/// Returns whether the transport's ranks can write one file at once, through MPI-IO.
bool supports_parallel_write(const Transport& transport);

/// An open HDF5 file. A failed read throws `Damaged`, and a failed write `std::runtime_error`.
class File {
 public:
  enum class Access : std::uint8_t { read, write };

  /// With `parallel_ranks`, opening and closing are collective.
  File(const std::string& path, Access access, const Transport* parallel_ranks = nullptr);
  ~File();
  File(const File&) = delete;
  File& operator=(const File&) = delete;

  /// Throws `Refusal` for a later version of the format.
  Header read_header();
  /// Returns where a dataset's values start in the file, or nothing if they are not contiguous, as
  /// when a tool has compressed them.
  std::optional<std::int64_t> position_of(std::string_view dataset);
  /// In these two, `offset` counts bytes from the start of the dataset.
  void read(std::string_view dataset, std::int64_t offset, std::span<std::byte> bytes);
  void write(std::string_view dataset, std::int64_t offset, std::span<const std::byte> bytes);
  void close();

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace fusedstep::checkpoint
