#include <fmt/core.h>
#include <xxhash.h>

#include <fusedstep/suite/text_digest.hpp>

namespace fusedstep::suite {

std::string digest_of(std::string_view text) {
  return fmt::format("{:016x}", XXH3_64bits(text.data(), text.size()));
}

}  // namespace fusedstep::suite
