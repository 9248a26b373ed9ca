#include <algorithm>
#include <cstring>
#include <stdexcept>

#include <fusedstep/comm/transport.hpp>
#include <fusedstep/kernels/core/checksum.hpp>
#include <fusedstep/kernels/core/error.hpp>

namespace fusedstep {
namespace {

class SingleProcess final : public Transport {
 public:
  int rank() const override { return 0; }
  int size() const override { return 1; }
  bool uses_shared_memory() const override { return true; }

  void start(const Executor& /*executor*/, int /*channel*/, std::span<const Message> sends,
             std::span<const Message> receives) override {
    if (!sends.empty() || !receives.empty()) throw std::runtime_error("one process has no peers");
  }
  void finish(const Executor& /*executor*/, int /*channel*/) override {}

  void all_gather(const void* mine, void* all, int bytes) override {
    if (bytes > 0) std::memcpy(all, mine, bytes);
  }
};

}  // namespace

void Transport::native_sum(const Tensor& /*mine*/, const Tensor& /*result*/) {
  throw std::logic_error("this transport has no all-reduce of its own");
}

std::shared_ptr<Transport> single_process_transport() { return std::make_shared<SingleProcess>(); }

void detail::require_valid_pipeline_chunk(std::int64_t bytes) {
  if (bytes != 0 && (bytes < 1024 || bytes % 64 != 0))
    refuse("the pipeline chunk is ", bytes, " bytes; it must be a multiple of 64 from 1024 up");
}

void detail::require_valid_timeout(double seconds) {
  const bool is_time = seconds >= 0;
  if (!is_time) refuse("the time-out is ", seconds, "; it must be 0 or more seconds");
}

void detail::list_all_to_all(const Transport& transport, std::byte* all, std::int64_t bytes,
                             std::vector<Message>& sends, std::vector<Message>& receives) {
  for (int distance = 1; distance < transport.size(); ++distance) {
    const int peer = (transport.rank() + distance) % transport.size();
    sends.push_back({peer, all + transport.rank() * bytes, bytes});
    receives.push_back({peer, all + peer * bytes, bytes});
  }
}

std::optional<detail::RankText> detail::first_text(Transport& transport, std::string_view mine) {
  const std::vector<std::string> all = gather_text(transport, mine);
  const auto first = std::ranges::find_if_not(all, &std::string::empty);
  if (first == all.end()) return std::nullopt;
  return RankText{static_cast<int>(first - all.begin()), *first};
}

std::vector<std::string> detail::gather_text(Transport& transport, std::string_view mine) {
  const std::vector<std::size_t> lengths = gather(transport, mine.size());
  const std::size_t longest = std::ranges::max(lengths);
  std::string padded(mine);
  padded.resize(longest);
  std::string all(longest * lengths.size(), '\0');
  transport.all_gather(padded.data(), all.data(), static_cast<int>(longest));

  std::vector<std::string> texts;
  texts.reserve(lengths.size());
  for (const std::size_t length : lengths)
    texts.push_back(all.substr(texts.size() * longest, length));
  return texts;
}

void detail::require_same_text(Transport& transport, const std::string& name,
                               const std::string& mine) {
  const std::vector<std::string> all = gather_text(transport, mine);
  const auto other = std::ranges::find_if(all, [&](const auto& text) { return text != all[0]; });
  if (other != all.end()) {
    refuse("ranks disagree on ", name, ": rank 0 has ", all[0], ", rank ", other - all.begin(),
           " has ", *other);
  }
}

// This bisects on the checksums of prefixes, since gathering long lists from many ranks would take
// too much memory.
std::size_t detail::first_difference(Transport& transport, const std::string& name,
                                     std::span<const std::int64_t> mine) {
  require_same_text(transport, name, concat(mine.size(), " of them"));
  const auto agree_up_to = [&](std::size_t end) {
    Checksum sum;
    sum.add(std::as_bytes(mine.first(end)));
    return std::ranges::count(gather(transport, sum.value()), sum.value()) == transport.size();
  };
  if (agree_up_to(mine.size())) return mine.size();
  std::size_t same = 0;
  for (std::size_t differing = mine.size(); same + 1 < differing;) {
    const std::size_t middle = (same + differing) / 2;
    (agree_up_to(middle) ? same : differing) = middle;
  }
  return same;
}

}  // namespace fusedstep
