#pragma once

#include <array>
#include <string_view>

#include <fusedstep/suite/checkpoint/checkpoint.hpp>

namespace fusedstep::checkpoint {

struct LayoutName {
  std::string_view name;
  FileLayout value;
};

/// The names of the layouts in flags and messages, in the order of the enumeration.
inline constexpr auto layout_names = std::to_array<LayoutName>({{"auto", FileLayout::automatic},
                                                                {"plain", FileLayout::plain},
                                                                {"packed", FileLayout::packed}});

}  // namespace fusedstep::checkpoint
