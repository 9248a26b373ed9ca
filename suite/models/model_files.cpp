#include <algorithm>
#include <filesystem>
#include <map>
#include <memory>
#include <set>

#include <re2/re2.h>

#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/results/text_format.hpp>
#include <fusedstep/suite/models/model_digest.hpp>
#include <fusedstep/suite/models/model_files.hpp>
#include <fusedstep/suite/models/safetensors.hpp>
#include <fusedstep/suite/text.hpp>

namespace fusedstep::suite {
namespace {

namespace fs = std::filesystem;
using results::bad_input;

/// Reads a list of names and shapes, in one of three forms:
/// `[{"name": n, "shape": s}, ...]`, `[[n, s], ...]` or `{n: s, ...}`.
Model read_shape_list(const results::Node& top) {
  Model model;
  if (top.value().is_object()) {
    for (const auto& [name, shape] : top.members())
      model.tensors.push_back({name, read_shape(shape)});
    return model;
  }
  for (const results::Node& item : top.items()) {
    if (!item.value().is_array()) {
      model.tensors.push_back({item.at("name").text(), read_shape(item.at("shape"))});
      continue;
    }
    const std::vector<results::Node> pair = item.items();
    if (pair.size() != 2) item.fail("expected a name and a shape");
    model.tensors.push_back({pair[0].text(), read_shape(pair[1])});
  }
  return model;
}

/// Where one tensor of a sharded model is stored.
struct ShardTensor {
  std::shared_ptr<const Model> shard;
  std::size_t index;
};

/// Returns the model of these tensors. It and its copies share the list.
Model model_of(const std::shared_ptr<const std::vector<ShardTensor>>& tensors) {
  Model model;
  model.tensors.reserve(tensors->size());
  for (const auto& [shard, index] : *tensors) model.tensors.push_back(shard->tensors[index]);
  model.read_weights = [tensors](std::size_t tensor, std::int64_t offset, std::span<float> out) {
    const auto& [shard, index] = (*tensors)[tensor];
    shard->read_weights(index, offset, out);
  };
  return model;
}

/// Returns the tensors of all these files sorted by name, as if they stood in one file.
Model join_shards(const std::set<std::string>& paths) {
  struct Source {
    ShardTensor tensor;
    std::string_view path;
  };
  std::map<std::string_view, Source> by_name;
  std::string note;
  for (const std::string& path : paths) {
    // There may be more shards than a process can hold open.
    const auto shard = std::make_shared<const Model>(read_safetensors(path, paths.size() == 1));
    for (std::size_t i = 0; i < shard->tensors.size(); ++i) {
      const auto [place, is_new] =
          by_name.emplace(shard->tensors[i].name, Source{.tensor = {shard, i}, .path = path});
      if (!is_new)
        bad_input("tensor {} is in both {} and {}", place->first, place->second.path, path);
    }
    if (note.empty()) note = shard->note;
  }
  const auto tensors = std::make_shared<std::vector<ShardTensor>>();
  tensors->reserve(by_name.size());
  for (const auto& [name, source] : by_name) tensors->push_back(source.tensor);

  Model model = model_of(tensors);
  model.note = std::move(note);
  model.digest = memoized([tensors] { return digest_of_weights(model_of(tensors)); });
  return model;
}

/// Returns the files that the `weight_map` of an index names.
std::set<std::string> shards_in_index(const fs::path& path, const results::Node& index) {
  std::set<std::string> shards;
  for (const auto& [tensor, file] : index.at("weight_map").members()) {
    if (!normalized_name(file.text()).ends_with(".safetensors"))
      file.fail("only shards in safetensors are read; save the model in that format");
    shards.insert(path.parent_path() / file.text());
  }
  for (const std::string& shard : shards) {
    if (std::error_code absent; !fs::exists(shard, absent))
      bad_input("{} lists the shard {}, which is missing", path.string(), shard);
  }
  return shards;
}

/// The parts of a name such as model-00002-of-00003.safetensors.
struct ShardName {
  explicit ShardName(const std::string& path) {
    static const RE2 parts(R"((?s)(.*)-(\d{1,6})(-of-0*(\d{1,6}).*\.safetensors))", RE2::Latin1);
    if (!RE2::FullMatch(path, parts, &stem, &number, &ending, &count)) count = 0;
  }

  std::string numbered(int other) const {
    return fmt::format("{}-{:0{}}{}", stem, other, number.size(), ending);
  }

  std::string stem, number, ending;
  int count = 0;  ///< The number of shards, or 0 if the name is not a shard's.
};

/// Returns all files of the model that the file at `path` belongs to. Shards are numbered from 1,
/// or seldom from 0. A missing shard is an error, unless `may_be_alone` is set and this shard was
/// copied away from all others and from its index.
std::set<std::string> shards_beside(const std::string& path, bool may_be_alone) {
  const ShardName name(path);
  std::error_code absent;
  std::set<std::string> shards{path};
  if (name.count == 0 || !fs::exists(path, absent)) return shards;
  const int first = fs::exists(name.numbered(0), absent) ? 0 : 1;
  std::string missing;
  for (int number = first; number <= name.count; ++number) {
    if (fs::exists(name.numbered(number), absent)) {
      shards.insert(name.numbered(number));
    } else if (missing.empty() && number < first + name.count) {
      missing = name.numbered(number);
    }
  }
  const bool is_alone =
      shards.size() == 1 && !fs::exists(name.stem + ".safetensors.index.json", absent);
  if (!missing.empty() && !(is_alone && may_be_alone))
    bad_input("{} is a shard of a model whose shard {} is missing", path, missing);
  return shards;
}

/// Returns the one file in a folder that stands for its whole model. `given` is what the user
/// named.
std::string model_in_folder(const fs::path& folder, const std::string& given) {
  std::error_code error;
  for (const char* usual : {"model.safetensors", "model.safetensors.index.json"}) {
    if (fs::exists(folder / usual, error)) return folder / usual;
  }
  std::map<std::string, std::string> models;  // The key is a name without a shard's number.
  for (const auto& entry : fs::directory_iterator(folder.empty() ? "." : folder, error)) {
    const fs::path& path = entry.path();
    if (path.extension() != ".safetensors" || path.filename().string().starts_with('.')) continue;
    const ShardName name(path);
    models.emplace(name.count > 0 ? name.stem + name.ending : path.string(), path);
  }
  if (error) bad_input("cannot read {}: {}", given, error.message());
  if (models.size() == 1) return models.begin()->second;
  if (models.empty()) {
    bad_input(
        "{} comes with no weights; give the folder with the model's .safetensors files, or a "
        ".json list of its shapes",
        given);
  }
  std::vector<std::string> names;
  names.reserve(models.size());
  for (const auto& [key, path] : models) names.push_back(path);
  bad_input("{} has several models; give one of {}", given, results::join_truncated(names));
}

Model read_path(const std::string& path, bool is_named_by_user) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) return read_path(model_in_folder(path, path), false);
  if (!normalized_name(path).ends_with(".json")) {
    const std::set<std::string> shards = shards_beside(path, is_named_by_user);
    Model model = join_shards(shards);
    if (const int count = ShardName(path).count; count > 1 && is_named_by_user) {
      model.note = fmt::format("{}: the model is {} of its {} shards{}{}", path,
                               shards.size() > 1 ? "all" : "only this one", count,
                               model.note.empty() ? "" : "; ", model.note);
    }
    return model;
  }
  const boost::json::value document = results::read_json(path);
  const results::Node top(document, path);
  const boost::json::object* members = document.if_object();
  if (members != nullptr && members->contains("weight_map"))
    return join_shards(shards_in_index(path, top));
  const bool is_config = members != nullptr &&
                         (members->contains("model_type") || members->contains("architectures") ||
                          members->contains("_class_name"));
  return is_config ? read_path(model_in_folder(fs::path(path).parent_path(), path), false)
                   : read_shape_list(top);
}

}  // namespace

Model read_model_files(const std::string& path) { return read_path(path, true); }

}  // namespace fusedstep::suite
