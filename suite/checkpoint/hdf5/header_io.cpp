// The header as groups, datasets and attributes: the format fusedstep-checkpoint/1.
#include <algorithm>
#include <set>

#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/suite/checkpoint/file.hpp>
#include <fusedstep/suite/checkpoint/hdf5/handles.hpp>

namespace fusedstep::checkpoint {
namespace {

using h5::checked;
using h5::Id;
using Numbers = std::vector<std::int64_t>;

const std::string format_family = "fusedstep-checkpoint/";
constexpr int format_version = 1;

Id space_of(const Numbers& shape) {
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

void add_dataset(hid_t file, const std::string& path, const Dataset& stored) {
  const Id list = creation(H5P_DATASET_CREATE);
  checked(H5Pset_alloc_time(list, H5D_ALLOC_TIME_LATE));
  checked(H5Pset_fill_time(list, H5D_FILL_TIME_NEVER));
  const Id dataset(H5Dcreate2(file, path.c_str(), h5::type_of(stored.spec.type),
                              space_of(stored.spec.shape), H5P_DEFAULT, list, H5P_DEFAULT));
  put(dataset, "checksum", H5T_STD_U64LE, &stored.checksum);
  if (stored.spec.column_major) put_number(dataset, "column_major", 1);
  if (stored.runs.empty()) return;
  const std::int64_t width = width_of(stored.spec.type);
  Numbers runs;
  for (const Extent& run : stored.runs)
    runs.insert(runs.end(), {run.offset / width, run.bytes / width});
  put(dataset, "runs", H5T_STD_I64LE, runs.data(), {std::ssize(stored.runs), 2});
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

ArraySpec spec_of(hid_t dataset, const std::string& path) {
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
  return {.type = *element,
          .shape = {lengths.begin(), lengths.end()},
          .column_major = has(dataset, "column_major")};
}

Dataset dataset_of(hid_t dataset, const std::string& path) {
  Dataset stored{
      .spec = spec_of(dataset, path),
      .checksum = static_cast<std::uint64_t>(get_numbers(dataset, "checksum", H5T_STD_U64LE)[0])};
  if (!has(dataset, "runs")) return stored;
  // The attribute has a first value and a length for each run. The runs must be in order, and must
  // add up to the dataset.
  const Numbers runs = get_numbers(dataset, "runs");
  const std::int64_t width = width_of(stored.spec.type);
  std::int64_t left = stored.spec.bytes() / width;
  for (std::int64_t i = 0, end = 0; i + 1 < std::ssize(runs); i += 2) {
    if (runs[i] < end || runs[i] > std::int64_t{1} << 56 || runs[i + 1] < 1 || runs[i + 1] > left)
      break;
    stored.runs.push_back({.offset = runs[i] * width, .bytes = runs[i + 1] * width});
    end = runs[i] + runs[i + 1];
    left -= runs[i + 1];
  }
  if (left != 0 || 2 * stored.runs.size() != runs.size())
    throw Damaged(path + " has impossible runs");
  return stored;
}

}  // namespace

void create_file(const std::string& path, const Header& header) {
  const h5::SilencedErrors silenced;
  Id file(H5Fcreate(path.c_str(), H5F_ACC_TRUNC, creation(H5P_FILE_CREATE), h5::file_access()));
  put_text(file, "format", detail::concat(format_family, format_version));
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
  std::set<std::string> groups;
  for (const auto& [name, stored] : header.datasets) {
    for (std::size_t end = name.find('/'); end != std::string::npos;
         end = name.find('/', end + 1)) {
      if (groups.insert(name.substr(0, end)).second) add_group(file, name.substr(0, end));
    }
    add_dataset(file, name, stored);
  }
  // The values follow all metadata, so that a reader gets the metadata without a seek for each
  // dataset.
  for (const auto& [name, stored] : header.datasets) allocate_values(file, name, stored.spec);
  checked(H5Fclose(file.release()));
}

Header h5::read_header(hid_t file) {
  const std::string format = has(file, "format") ? get_text(file, "format") : "";
  if (!format.starts_with(format_family))
    throw Damaged("it is HDF5, but no checkpoint of fusedstep");
  if (const std::string ours = detail::concat(format_family, format_version); format != ours)
    throw Refusal(detail::concat("it is of the format ", format, ", but this build reads ", ours));

  Header header{.step = get_numbers(file, "step")[0]};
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
  std::vector<std::string> paths;
  const auto note = [](hid_t /*group*/, const char* name, const H5L_info_t* info, void* all) {
    if (info->type == H5L_TYPE_HARD)
      static_cast<std::vector<std::string>*>(all)->emplace_back(name);
    return 0;
  };
  checked(H5Lvisit(file, H5_INDEX_NAME, H5_ITER_NATIVE, note, &paths));
  for (const std::string& path : paths) {
    const Id object(H5Oopen(file, path.c_str(), H5P_DEFAULT));
    if (H5Iget_type(object) == H5I_DATASET) header.datasets.emplace(path, dataset_of(object, path));
  }
  return header;
}

}  // namespace fusedstep::checkpoint
