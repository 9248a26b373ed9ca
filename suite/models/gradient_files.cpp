#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <filesystem>
#include <map>
#include <optional>
#include <set>

#include <fmt/ranges.h>

#include <fusedstep/comm/workers.hpp>
#include <fusedstep/kernels/core/chunks.hpp>
#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/suite/models/gradient_files.hpp>
#include <fusedstep/suite/models/model_digest.hpp>
#include <fusedstep/suite/models/safetensors.hpp>
#include <fusedstep/suite/text.hpp>
#include <fusedstep/suite/text_digest.hpp>

namespace fusedstep::suite {
namespace {

namespace fs = std::filesystem;
using results::bad_input;

using StepAndWorker = std::pair<std::uint64_t, std::uint64_t>;

/// Returns the step and the worker that a path names, as in "step3_rank1". Where such a word is
/// missing, the last bare numbers stand in, as in "3/1". A number that is missing altogether is 0.
StepAndWorker numbers_in(const std::string& path) {
  std::optional<std::uint64_t> step;
  std::optional<std::uint64_t> worker;
  std::vector<std::uint64_t> bare;
  const std::string text = normalized_name(path);
  std::string word;
  for (std::size_t at = 0; at < text.size();) {
    const auto is_letter = [&](std::size_t i) {
      return std::isalpha(static_cast<unsigned char>(text[i])) != 0;
    };
    if (std::isdigit(static_cast<unsigned char>(text[at])) == 0) {
      if (is_letter(at)) word = (at > 0 && is_letter(at - 1) ? word : "") + text[at];
      ++at;
      continue;
    }
    std::uint64_t number = UINT64_MAX;
    at = std::from_chars(&text[at], text.data() + text.size(), number).ptr - text.data();
    if (word.ends_with("step") || word.starts_with("iter") || word == "s") {
      step = number;
    } else if (word.ends_with("worker") || word.ends_with("rank") || word == "w" || word == "r") {
      worker = number;
    } else {
      bare.push_back(number);
    }
    word.clear();
  }
  const auto take_last = [&] {
    const std::uint64_t last = bare.empty() ? 0 : bare.back();
    if (!bare.empty()) bare.pop_back();
    return last;
  };
  if (!worker && (step || bare.size() > 1)) worker = take_last();
  return {step ? *step : take_last(), worker.value_or(0)};
}

std::map<StepAndWorker, std::string> find_files(const std::string& folder) {
  std::map<StepAndWorker, std::string> files;
  std::error_code error;
  for (fs::recursive_directory_iterator
           entry(folder, fs::directory_options::follow_directory_symlink, error),
       end;
       !error && entry != end; entry.increment(error)) {
    const fs::path path = entry->path();
    const bool hidden = path.filename().string().starts_with('.');
    if (hidden || entry.depth() > 1) entry.disable_recursion_pending();
    if (hidden || normalized_name(path.extension().string()) != ".safetensors") continue;

    const auto [place, is_new] = files.emplace(
        numbers_in(path.lexically_relative(folder).replace_extension().string()), path.string());
    if (!is_new) {
      bad_input(
          "{} and {} both seem to be step {} of worker {}; name them like "
          "step0_worker1.safetensors",
          std::min(place->second, path.string()), std::max(place->second, path.string()),
          place->first.first, place->first.second);
    }
  }
  if (error) bad_input("cannot read the folder of gradients {}: {}", folder, error.message());
  if (files.empty())
    bad_input("{} has no gradients; it needs files named like step0_worker1.safetensors", folder);
  return files;
}

}  // namespace

GradientFiles::GradientFiles(const std::string& folder) {
  const std::map<StepAndWorker, std::string> files = find_files(folder);
  std::set<std::uint64_t> steps;
  std::set<std::uint64_t> workers;
  for (const auto& [place, path] : files) {
    steps.insert(place.first);
    workers.insert(place.second);
  }
  if (workers.size() > max_workers) bad_input("{} has more than {} workers", folder, max_workers);
  workers_ = static_cast<int>(workers.size());
  for (const std::uint64_t step : steps) {
    for (const std::uint64_t worker : workers) {
      if (!files.contains({step, worker}))
        bad_input("{} has no file for step {} of worker {}", folder, step, worker);
      paths_.push_back(files.at({step, worker}));
    }
  }

  // Each tensor's shape is kept with the first file that has the tensor.
  std::map<std::string, std::pair<Shape, std::string>> shapes;
  for (const std::string& path : paths_) {
    const Model file = read_safetensors(path);
    const bool is_other_model = !shapes.empty() && !file.tensors.empty() &&
                                std::ranges::none_of(file.tensors, [&](const ModelTensor& tensor) {
                                  return shapes.contains(tensor.name);
                                });
    if (is_other_model) bad_input("{} has none of the tensors of {}", path, paths_.front());
    for (const ModelTensor& tensor : file.tensors) {
      const auto& [shape, first] =
          shapes.try_emplace(tensor.name, tensor.shape, path).first->second;
      if (shape != tensor.shape) {
        bad_input("tensor {} has the shape {} in {}, but {} in {}", tensor.name, tensor.shape, path,
                  shape, first);
      }
    }
    if (model_.note.empty()) model_.note = file.note;
  }
  if (std::ssize(shapes) > Model::max_tensors)
    bad_input("the gradients in {} have more than {} tensors", folder, Model::max_tensors);
  for (const auto& [name, known] : shapes) model_.tensors.push_back({name, known.first});
  if (model_.values() == 0) bad_input("the gradients in {} have no floating-point values", folder);
  model_.digest = memoized([this] {
    std::string all = std::to_string(workers_);
    for (std::size_t file = 0; file < paths_.size(); ++file)
      all += digest_of_weights(*header_of(file));
    return digest_of(all);
  });
}

std::shared_ptr<const Model> GradientFiles::header_of(std::size_t file) const {
  const std::scoped_lock lock(mutex_);
  if (const auto found = headers_.find(file); found != headers_.end()) return found->second;
  // The cache must hold all workers of three steps, since a check reads those for each slice.
  if (std::ssize(cache_order_) == 256 + 3 * workers_) {
    headers_.erase(cache_order_.front());
    cache_order_.pop_front();
  }
  auto header = std::make_shared<const Model>(read_safetensors(paths_[file], false));
  cache_order_.push_back(file);
  return headers_[file] = std::move(header);
}

void GradientFiles::read(int step, int worker, std::size_t tensor, std::int64_t offset,
                         std::span<float> out) const {
  const std::size_t index = static_cast<std::size_t>(step) * workers_ + worker;
  const std::shared_ptr<const Model> file = header_of(index);
  const ModelTensor& wanted = model_.tensors[tensor];
  const auto found = std::ranges::lower_bound(file->tensors, wanted.name, {}, &ModelTensor::name);
  if (found == file->tensors.end() || found->name != wanted.name) {
    std::ranges::fill(out, 0);
    return;
  }
  if (found->shape != wanted.shape) bad_input("{} has changed while it was in use", paths_[index]);
  file->read_weights(found - file->tensors.begin(), offset, out);
}

void GradientFiles::require_in_range(int first, int stride) const {
  std::vector<float> buffer(1 << 16);
  for (std::size_t index = first; index < paths_.size(); index += stride) {
    const std::shared_ptr<const Model> file = header_of(index);
    for (const detail::Chunk& chunk :
         detail::split_into_chunks(file->sizes(), std::ssize(buffer))) {
      const std::span<float> values(buffer.data(), chunk.count);
      file->read_weights(chunk.tensor, chunk.offset, values);
      const auto bad =
          std::ranges::find_if_not(values, [](float x) { return std::fabs(x) <= 0x1p100F; });
      if (bad == values.end()) continue;
      bad_input("{}: value {} of {} is {}; leave out a step that overflowed", paths_[index],
                chunk.offset + (bad - values.begin()), file->tensors[chunk.tensor].name, *bad);
    }
  }
}

}  // namespace fusedstep::suite
