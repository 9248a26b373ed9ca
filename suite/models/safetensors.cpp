#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <cmath>
#include <cstring>
#include <memory>
#include <system_error>
#include <tuple>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fusedstep/reference/core/half.hpp>
#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/suite/models/safetensors.hpp>

namespace fusedstep::suite {
namespace {

using results::bad_input;

static_assert(std::endian::native == std::endian::little, "safetensors files are little-endian");

constexpr std::int64_t max_header_bytes = 100'000'000;

class WeightFile {
 public:
  explicit WeightFile(const std::string& path)
      : path_(path), descriptor_(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
    if (descriptor_ < 0)
      bad_input("cannot read {}: {}", path, std::generic_category().message(errno));
  }
  ~WeightFile() { close(descriptor_); }
  WeightFile(const WeightFile&) = delete;
  WeightFile& operator=(const WeightFile&) = delete;

  std::int64_t size() const {
    struct stat found{};
    if (fstat(descriptor_, &found) != 0 || !S_ISREG(found.st_mode)) {
      bad_input("cannot read {}: it is not an ordinary file", path_);
    }
    return found.st_size;
  }

  std::string read(std::int64_t position, std::int64_t bytes) const {
    std::string data(bytes, '\0');
    for (std::int64_t done = 0; done < bytes;) {
      const ssize_t got = pread(descriptor_, data.data() + done, bytes - done, position + done);
      if (got <= 0)
        throw std::runtime_error(fmt::format("{} shrank or failed while being read", path_));
      done += got;
    }
    return data;
  }

 private:
  std::string path_;
  int descriptor_;
};

float from_f64(double x) { return static_cast<float>(x); }
float from_f32(float x) { return x; }

template <class Stored, float (*Convert)(Stored)>
void convert_all(const char* bytes, std::span<float> out) {
  for (float& value : out) {
    Stored stored;
    std::memcpy(&stored, bytes, sizeof(stored));
    value = Convert(stored);
    bytes += sizeof(stored);
  }
}

struct StoredType {
  std::string_view name;
  int bits;
  /// Converts values to fp32. It is null for a type that is not read as weights.
  void (*convert)(const char*, std::span<float>) = nullptr;
};

const StoredType& stored_type(const results::Node& node) {
  static constexpr auto types =
      std::to_array<StoredType>({{"F64", 64, convert_all<double, from_f64>},
                                 {"F32", 32, convert_all<float, from_f32>},
                                 {"F16", 16, convert_all<std::uint16_t, reference::from_f16>},
                                 {"BF16", 16, convert_all<std::uint16_t, reference::from_bf16>},
                                 {"I64", 64},
                                 {"U64", 64},
                                 {"C64", 64},
                                 {"I32", 32},
                                 {"U32", 32},
                                 {"I16", 16},
                                 {"U16", 16},
                                 {"I8", 8},
                                 {"U8", 8},
                                 {"BOOL", 8},
                                 {"F8_E4M3", 8},
                                 {"F8_E5M2", 8},
                                 {"F8_E8M0", 8},
                                 {"F8_E4M3FNUZ", 8},
                                 {"F8_E5M2FNUZ", 8},
                                 {"F6_E2M3", 6},
                                 {"F6_E3M2", 6},
                                 {"F4", 4}});
  const std::string name = node.text();
  const auto* found = std::ranges::find(types, name, &StoredType::name);
  if (found == types.end()) node.fail(fmt::format("unknown type \"{}\"", name));
  return *found;
}

struct Entry {
  ModelTensor tensor;
  const StoredType* type;
  std::int64_t begin, end;  ///< Byte offsets in the data that follows the header.
};

Entry read_entry(const std::string& name, const results::Node& node, std::int64_t data_bytes) {
  const std::vector<results::Node> offsets = node.at("data_offsets").items();
  if (offsets.size() != 2) node.fail("data_offsets must be a start and an end");
  Entry entry{{name, read_shape(node.at("shape"))},
              &stored_type(node.at("dtype")),
              offsets[0].count(),
              offsets[1].count()};
  const std::int64_t bytes = (size_of(entry.tensor.shape) * entry.type->bits + 7) / 8;
  if (entry.end - entry.begin != bytes) {
    node.fail(fmt::format("its shape and type take {} bytes, but its data_offsets span {}", bytes,
                          entry.end - entry.begin));
  }
  if (entry.end > data_bytes) {
    node.fail(
        fmt::format("the file is truncated: this tensor ends at byte {} of the data, which has {}",
                    entry.end, data_bytes));
  }
  return entry;
}

/// Refuses a file unless each byte of its data belongs to exactly one tensor, as the format
/// demands.
void require_tiling(const std::string& path, std::vector<Entry>& entries, std::int64_t data_bytes) {
  std::ranges::sort(entries, {},
                    [](const Entry& entry) { return std::pair(entry.begin, entry.end); });
  std::int64_t covered = 0;
  for (const Entry& entry : entries) {
    if (entry.begin == entry.end) continue;
    if (entry.begin != covered) {
      bad_input(
          "{}: tensor {} {}", path, entry.tensor.name,
          entry.begin < covered ? "overlaps another" : "follows bytes that belong to no tensor");
    }
    covered = entry.end;
  }
  if (covered != data_bytes) {
    bad_input("{}: the last {} bytes belong to no tensor", path, data_bytes - covered);
  }
}

/// Refuses a quantized weight matrix. Other tensors of such types, like counters and masks, can be
/// left out without changing the model much.
void require_unquantized(const std::string& path, const Entry& entry) {
  const std::string& name = entry.tensor.name;
  const bool is_weight = entry.type->name.starts_with('F') || entry.type->name == "I8" ||
                         name.find("weight") != std::string::npos || name.ends_with("_blocks");
  if (entry.type->convert != nullptr || entry.tensor.shape.size() < 2 || !is_weight) return;
  bad_input(
      "{}: the matrix {} is quantized to {}; give the model in F32, F16 or BF16, or a .json "
      "list of its shapes",
      path, name, entry.type->name);
}

std::string read_header(const WeightFile& file, const std::string& path) {
  std::uint64_t length = 0;
  const std::int64_t rest = file.size() - std::int64_t{sizeof(length)};
  if (rest < 0) bad_input("{} is truncated: it is too short to hold a safetensors header", path);
  const std::string start = file.read(0, sizeof(length));
  if (start == "version ") bad_input("{} is a Git LFS pointer; run git lfs pull to fetch it", path);
  std::memcpy(&length, start.data(), sizeof(length));
  if (length > static_cast<std::uint64_t>(rest)) {
    bad_input(
        "{} is truncated or not a safetensors file: its header claims {} bytes, but {} follow",
        path, length, rest);
  }
  if (length > max_header_bytes) {
    bad_input("{}: its header has {} bytes; the limit is {}", path, length, max_header_bytes);
  }
  return file.read(sizeof(length), static_cast<std::int64_t>(length));
}

}  // namespace

Model read_safetensors(const std::string& path, bool stays_open) {
  const auto file = std::make_shared<WeightFile>(path);
  const std::string header = read_header(*file, path);
  const std::int64_t data_start = 8 + std::ssize(header);
  const std::int64_t data_bytes = file->size() - data_start;

  const std::string origin = "the header of " + path;
  const boost::json::value document = results::parse_json(header, origin, results::Syntax::strict);
  std::vector<Entry> entries;
  for (const auto& [name, node] : results::Node(document, origin).members()) {
    if (name != "__metadata__") entries.push_back(read_entry(name, node, data_bytes));
  }
  require_tiling(path, entries, data_bytes);

  for (const Entry& entry : entries) require_unquantized(path, entry);

  Model model;
  const auto left_out =
      std::erase_if(entries, [](const Entry& entry) { return entry.type->convert == nullptr; });
  if (left_out > 0) {
    model.note =
        fmt::format("{}: tensors left out as not F64, F32, F16 or BF16: {}", path, left_out);
  }
  std::ranges::sort(entries, {}, [](const Entry& entry) { return std::tie(entry.tensor.name); });
  for (const Entry& entry : entries) model.tensors.push_back(entry.tensor);
  model.read_weights = [kept = stays_open ? file : nullptr, path, data_start,
                        entries = std::move(entries)](std::size_t tensor, std::int64_t offset,
                                                      std::span<float> out) {
    const Entry& entry = entries[tensor];
    const std::int64_t width = entry.type->bits / 8;
    const std::string bytes =
        (kept ? kept : std::make_shared<WeightFile>(path))
            ->read(data_start + entry.begin + offset * width, std::ssize(out) * width);
    entry.type->convert(bytes.data(), out);
  };
  return model;
}

}  // namespace fusedstep::suite
