// The header as groups, datasets and attributes. In the format fusedstep-checkpoint/1, each array
// is a dataset with attributes. In fusedstep-checkpoint/packed-1, the arrays share one dataset, and
// each column of their `ArrayIndex` is a dataset of the group "index".
#include <algorithm>
#include <set>

#include <fusedstep/kernels/core/array_checksum.hpp>
#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/suite/checkpoint/file.hpp>
#include <fusedstep/suite/checkpoint/hdf5/handles.hpp>

namespace fusedstep::checkpoint {
namespace {

using h5::checked;
using h5::Id;
using Numbers = std::vector<std::int64_t>;

const std::string format_family = "fusedstep-checkpoint/";
const std::string plain_format = format_family + "1";
const std::string packed_format = format_family + "packed-1";
const std::string index_group = "index";
/// A reader allocates no more than this for an index, whatever a file claims.
constexpr std::int64_t most_index_bytes = std::int64_t{1} << 31;

Id space_of(std::span<const std::int64_t> shape) {
  const std::vector<hsize_t> lengths(shape.begin(), shape.end());
  return Id(shape.empty()
                ? H5Screate(H5S_SCALAR)
                : H5Screate_simple(static_cast<int>(shape.size()), lengths.data(), nullptr));
}

void put(hid_t owner, const char* name, hid_t type, const void* values, const Numbers& shape = {}) {
  const Id attribute(H5Acreate2(owner, name, type, space_of(shape), H5P_DEFAULT, H5P_DEFAULT));
  checked(H5Awrite(attribute, type, values));
}

void put_number(hid_t owner, const char* name, std::int64_t number) {
  put(owner, name, H5T_STD_I64LE, &number);
}

/// Writes a string of fixed length, since HDF5 has no checksum on those of variable length.
void put_text(hid_t owner, const std::string& name, const std::string& text) {
  const Id type(H5Tcopy(H5T_C_S1));
  checked(H5Tset_size(type, text.size() + 1));
  checked(H5Tset_cset(type, H5T_CSET_UTF8));
  put(owner, name.c_str(), type, text.c_str());
}

/// Returns a creation property list that records no times, so that equal states give equal files.
Id creation(hid_t kind) {
  constexpr unsigned kept_in_header = 200;
  Id list(H5Pcreate(kind));
  checked(H5Pset_obj_track_times(list, false));
  checked(H5Pset_attr_phase_change(list, kept_in_header, kept_in_header));
  if (kind != H5P_DATASET_CREATE)
    checked(H5Pset_link_phase_change(list, kept_in_header, kept_in_header));
  return list;
}

Id add_group(hid_t file, const std::string& path) {
  return Id(H5Gcreate2(file, path.c_str(), H5P_DEFAULT, creation(H5P_GROUP_CREATE), H5P_DEFAULT));
}

Id add_dataset(hid_t file, const std::string& path, const ArraySpec& spec) {
  const Id list = creation(H5P_DATASET_CREATE);
  checked(H5Pset_alloc_time(list, H5D_ALLOC_TIME_LATE));
  checked(H5Pset_fill_time(list, H5D_FILL_TIME_NEVER));
  return Id(H5Dcreate2(file, path.c_str(), h5::type_of(spec.type), space_of(spec.shape),
                       H5P_DEFAULT, list, H5P_DEFAULT));
}

void put_checksum(hid_t dataset, std::uint64_t checksum) {
  put(dataset, "checksum", H5T_STD_U64LE, &checksum);
}

/// Writes a dataset's first value, which has HDF5 allocate the space for all of them.
void allocate_values(hid_t file, const std::string& path, const ArraySpec& spec) {
  if (spec.bytes() == 0) return;
  const Id dataset(H5Dopen2(file, path.c_str(), H5P_DEFAULT));
  const Id space = space_of(spec.shape);
  const std::vector<hsize_t> first(spec.shape.size());
  if (!first.empty()) checked(H5Sselect_elements(space, H5S_SELECT_SET, 1, first.data()));
  const std::uint64_t zero = 0;
  checked(H5Dwrite(dataset, h5::type_of(spec.type), space_of({}), space, H5P_DEFAULT, &zero));
}

void add_plain_array(hid_t file, const ArrayIndex& arrays, std::size_t row) {
  const ArraySpec spec = arrays.spec(row);
  const Id dataset = add_dataset(file, std::string(arrays.path(row)), spec);
  put_checksum(dataset, arrays.checksum(row));
  if (spec.column_major) put_number(dataset, "column_major", 1);
  if (arrays.runs(row).empty()) return;
  const std::int64_t width = width_of(spec.type);
  Numbers runs;
  for (const Extent& run : arrays.runs(row))
    runs.insert(runs.end(), {run.offset / width, run.bytes / width});
  put(dataset, "runs", H5T_STD_I64LE, runs.data(), {std::ssize(runs) / 2, 2});
}

void add_plain_arrays(hid_t file, const ArrayIndex& arrays) {
  std::set<std::string_view> groups;
  for (std::size_t row = 0; row < arrays.size(); ++row) {
    const std::string_view path = arrays.path(row);
    for (std::size_t end = path.find('/'); end != std::string::npos;
         end = path.find('/', end + 1)) {
      if (groups.insert(path.substr(0, end)).second)
        add_group(file, std::string(path.substr(0, end)));
    }
    add_plain_array(file, arrays, row);
  }
  // The values follow all metadata, so that a reader gets the metadata without a seek for each
  // dataset.
  for (std::size_t row = 0; row < arrays.size(); ++row)
    allocate_values(file, std::string(arrays.path(row)), arrays.spec(row));
}

/// Returns the type with which a column of the index is stored. A run takes two of its values.
template <class Item>
StateType column_type(const std::vector<Item>& /*column*/) {
  return sizeof(Item) == 1 ? StateType::u8 : StateType::i64;
}

void add_column(hid_t file, const char* name, StateType type, std::span<const std::byte> bytes) {
  const Numbers shape{std::ssize(bytes) / width_of(type)};
  const Id dataset = add_dataset(file, index_group + '/' + name, {.type = type, .shape = shape});
  put_checksum(dataset, detail::array_checksum(bytes, 0));
  if (!bytes.empty())
    checked(H5Dwrite(dataset, h5::type_of(type), H5S_ALL, H5S_ALL, H5P_DEFAULT, bytes.data()));
}

void add_packed_arrays(hid_t file, const ArrayIndex& arrays) {
  if (arrays.index_bytes() > most_index_bytes)
    detail::refuse("the index of its ", arrays.size(), " arrays would take over 2 GiB");
  const Numbers shape{arrays.total_value_bytes()};
  const ArraySpec values{.type = StateType::u8, .shape = shape};
  add_dataset(file, packed_values, values);
  add_group(file, index_group);
  ArrayIndex::for_each_column(arrays, [&](const char* name, const auto& column) {
    add_column(file, name, column_type(column), std::as_bytes(std::span(column)));
  });
  allocate_values(file, packed_values, values);
}

bool has(hid_t owner, const char* name) { return checked(H5Aexists(owner, name)) > 0; }

Numbers get_numbers(hid_t owner, const char* name, hid_t type = H5T_STD_I64LE) {
  const Id attribute(H5Aopen(owner, name, H5P_DEFAULT));
  const hssize_t count = checked(H5Sget_simple_extent_npoints(Id(H5Aget_space(attribute))));
  if (count < 1 || count > 1 << 27) throw Damaged(detail::concat(name, " has ", count, " numbers"));
  Numbers numbers(count);
  checked(H5Aread(attribute, type, numbers.data()));
  return numbers;
}

std::string get_text(hid_t owner, const std::string& name) {
  const Id attribute(H5Aopen(owner, name.c_str(), H5P_DEFAULT));
  const Id type(H5Aget_type(attribute));
  if (H5Tget_class(type) != H5T_STRING || H5Tis_variable_str(type) != 0 ||
      H5Tget_size(type) > 1 << 20 || H5Sget_simple_extent_npoints(Id(H5Aget_space(attribute))) != 1)
    throw Damaged(name + " is not one text of a fixed length");
  std::vector<char> text(H5Tget_size(type) + 1);
  checked(H5Aread(attribute, type, text.data()));
  return text.data();
}

Settings get_texts(hid_t file, const char* path) {
  const Id group(H5Gopen2(file, path, H5P_DEFAULT));
  Settings texts;
  const auto note = [](hid_t /*owner*/, const char* name, const H5A_info_t* /*info*/, void* all) {
    (*static_cast<Settings*>(all))[name];
    return 0;
  };
  checked(H5Aiterate2(group, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, note, &texts));
  for (auto& [name, text] : texts) text = get_text(group, name);
  return texts;
}

/// Returns a dataset's spec, whose shape is kept in `shape`.
ArraySpec spec_of(hid_t dataset, const std::string& path, Numbers& shape) {
  constexpr StateType all[] = {StateType::f32, StateType::f64, StateType::bf16,
                               StateType::f16, StateType::u8,  StateType::i64};
  const Id type(H5Dget_type(dataset));
  const auto* const element = std::ranges::find_if(
      all, [&](StateType one) { return H5Tequal(type, h5::type_of(one)) > 0; });
  if (element == std::end(all)) throw Damaged(path + " is of an unknown type");
  const Id space(H5Dget_space(dataset));
  std::vector<hsize_t> lengths(checked(H5Sget_simple_extent_ndims(space)));
  checked(H5Sget_simple_extent_dims(space, lengths.data(), nullptr));
  auto bytes = static_cast<double>(width_of(*element));
  for (const hsize_t length : lengths) bytes *= static_cast<double>(length);
  if (bytes > static_cast<double>(H5Dget_storage_size(dataset)))
    throw Damaged(path + " is not stored in full");
  shape.assign(lengths.begin(), lengths.end());
  return {.type = *element, .shape = shape, .column_major = has(dataset, "column_major")};
}

std::uint64_t get_checksum(hid_t dataset) {
  return static_cast<std::uint64_t>(get_numbers(dataset, "checksum", H5T_STD_U64LE)[0]);
}

/// The attribute has a first value and a length for each run.
std::vector<Extent> get_runs(hid_t dataset, const std::string& path, std::int64_t width) {
  if (!has(dataset, "runs")) return {};
  const Numbers numbers = get_numbers(dataset, "runs");
  const auto [least, most] = std::ranges::minmax(numbers);
  if (numbers.size() % 2 != 0 || least < 0 || most > std::int64_t{1} << 56)
    throw Damaged(path + " has impossible runs");
  std::vector<Extent> runs(numbers.size() / 2);
  for (std::size_t i = 0; i < runs.size(); ++i)
    runs[i] = {.offset = numbers[2 * i] * width, .bytes = numbers[2 * i + 1] * width};
  return runs;
}

ArrayIndex get_plain_arrays(hid_t file) {
  std::vector<std::string> paths;
  const auto note = [](hid_t /*group*/, const char* name, const H5L_info_t* info, void* all) {
    if (info->type == H5L_TYPE_HARD)
      static_cast<std::vector<std::string>*>(all)->emplace_back(name);
    return 0;
  };
  checked(H5Lvisit(file, H5_INDEX_NAME, H5_ITER_NATIVE, note, &paths));
  std::ranges::sort(paths);
  ArrayIndex arrays;
  Numbers shape;
  for (const std::string& path : paths) {
    const Id object(H5Oopen(file, path.c_str(), H5P_DEFAULT));
    if (H5Iget_type(object) != H5I_DATASET) continue;
    const ArraySpec spec = spec_of(object, path, shape);
    arrays.push_back(path, spec, get_checksum(object), get_runs(object, path, width_of(spec.type)));
  }
  arrays.require_valid();
  return arrays;
}

/// Returns the size of a dataset, which must be of the given type.
std::int64_t bytes_of(hid_t dataset, const std::string& path, StateType type) {
  Numbers shape;
  const ArraySpec spec = spec_of(dataset, path, shape);
  if (spec.type != type || shape.size() != 1)
    throw Damaged(detail::concat(path, " is not a list of ", name_of(type)));
  return spec.bytes();
}

void read_column(hid_t dataset, const std::string& path, StateType type,
                 std::span<std::byte> bytes) {
  if (!bytes.empty())
    checked(H5Dread(dataset, h5::type_of(type), H5S_ALL, H5S_ALL, H5P_DEFAULT, bytes.data()));
  if (detail::array_checksum(bytes, 0) != get_checksum(dataset))
    throw Damaged(checksum_mismatch(path));
}

ArrayIndex get_packed_arrays(hid_t file) {
  ArrayIndex arrays;
  std::int64_t allowed_bytes = most_index_bytes;
  ArrayIndex::for_each_column(arrays, [&]<class Item>(const char* name, std::vector<Item>& column) {
    const std::string path = index_group + '/' + name;
    const Id dataset(H5Dopen2(file, path.c_str(), H5P_DEFAULT));
    const std::int64_t bytes = bytes_of(dataset, path, column_type(column));
    if (bytes < 0 || bytes > allowed_bytes || bytes % sizeof(Item) != 0)
      throw Damaged(detail::concat(path, " has the impossible size of ", bytes, " bytes"));
    allowed_bytes -= bytes;
    column.resize(bytes / sizeof(Item));
    read_column(dataset, path, column_type(column), std::as_writable_bytes(std::span(column)));
  });
  arrays.require_valid();
  const Id values(H5Dopen2(file, packed_values, H5P_DEFAULT));
  if (bytes_of(values, packed_values, StateType::u8) != arrays.total_value_bytes())
    throw Damaged("its values are not as long as its index says");
  return arrays;
}

}  // namespace

void create_file(const std::string& path, const Header& header) {
  const h5::SilencedErrors silenced;
  Id file(H5Fcreate(path.c_str(), H5F_ACC_TRUNC, creation(H5P_FILE_CREATE), h5::file_access()));
  put_text(file, "format", header.is_packed ? packed_format : plain_format);
  put_number(file, "step", header.step);
  if (header.parts > 0) {
    put_number(file, "part", header.part);
    put_number(file, "parts", header.parts);
    put(file, "set", H5T_STD_U64LE, &header.set);
  }
  for (const auto& [name, texts] :
       {std::pair("settings", &header.settings), std::pair("progress", &header.progress),
        std::pair("notes", &header.notes)}) {
    const Id group = add_group(file, name);
    for (const auto& [key, text] : *texts) put_text(group, key, text);
  }
  if (header.is_packed) {
    add_packed_arrays(file, header.arrays);
  } else {
    add_plain_arrays(file, header.arrays);
  }
  checked(H5Fclose(file.release()));
}

Header h5::read_header(hid_t file) {
  const std::string format = has(file, "format") ? get_text(file, "format") : "";
  if (!format.starts_with(format_family))
    throw Damaged("it is HDF5, but no checkpoint of fusedstep");
  if (format != plain_format && format != packed_format) {
    throw Refusal(detail::concat("it is of the format ", format, ", but this build reads ",
                                 plain_format, " and ", packed_format));
  }

  Header header{.step = get_numbers(file, "step")[0], .is_packed = format == packed_format};
  if (has(file, "parts")) {
    header.part = get_numbers(file, "part")[0];
    header.parts = get_numbers(file, "parts")[0];
    header.set = get_numbers(file, "set", H5T_STD_U64LE)[0];
    if (header.part < 0 || header.part >= header.parts || header.parts > INT32_MAX)
      throw Damaged(detail::concat("it calls itself part ", header.part, " of ", header.parts));
  }
  header.settings = get_texts(file, "settings");
  header.progress = get_texts(file, "progress");
  header.notes = get_texts(file, "notes");
  header.arrays = header.is_packed ? get_packed_arrays(file) : get_plain_arrays(file);
  return header;
}

}  // namespace fusedstep::checkpoint
