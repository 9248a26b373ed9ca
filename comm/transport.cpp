#include <algorithm>
#include <cstring>
#include <stdexcept>

#include <fusedstep/comm/transport.hpp>
#include <fusedstep/kernels/core/error.hpp>

namespace fusedstep {
namespace {

class SingleProcess final : public Transport {
 public:
  int rank() const override { return 0; }
  int size() const override { return 1; }

  void start(const Executor& /*executor*/, int /*channel*/, std::span<const Message> sends,
             std::span<const Message> receives) override {
    if (!sends.empty() || !receives.empty()) throw std::runtime_error("one process has no peers");
  }
  void finish(const Executor& /*executor*/, int /*channel*/) override {}

  void all_gather(const void* mine, void* all, int bytes) override {
    if (bytes > 0) std::memcpy(all, mine, bytes);
  }

  void native_sum(const Tensor& mine, const Tensor& result) override {
    if (mine.data() != result.data() && mine.size() > 0)
      std::memcpy(result.data(), mine.data(), mine.bytes());
  }
};

}  // namespace

std::shared_ptr<Transport> single_process_transport() { return std::make_shared<SingleProcess>(); }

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

}  // namespace fusedstep
