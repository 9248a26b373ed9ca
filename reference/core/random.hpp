#pragma once

#include <cstdint>
#include <vector>

namespace fusedstep::reference {

using Dithers = std::vector<std::uint16_t>;

/// The bits for rounding `count` values of a tensor in one of its steps, from value `offset` on.
Dithers dithers(std::uint64_t seed, std::int64_t tensor, std::int64_t step, std::int64_t offset,
                std::int64_t count, std::uint64_t purpose = 3);

/// The same for a codec's block that starts at `offset`.
Dithers codec_dithers(std::uint64_t seed, std::uint64_t sender, std::uint64_t tensor,
                      std::uint64_t call, std::int64_t offset, std::int64_t count);

}  // namespace fusedstep::reference
