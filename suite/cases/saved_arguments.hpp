#pragma once

#include <string>
#include <vector>

#include <fusedstep/suite/cases/option_value.hpp>
#include <fusedstep/suite/checkpoint/checkpoint.hpp>

// Reads the options of `train` from a checkpoint's texts. All of these throw
// `std::invalid_argument` for a text that `train` would not have written.
namespace fusedstep::suite {

/// Returns the options of a checkpoint's recipe, which is empty if it has none.
Arguments arguments_in_recipe(const checkpoint::Found& found);

/// Returns the options that follow from the settings of a checkpoint without a recipe. They spell
/// out every default, and name neither the data nor the model.
Arguments arguments_in_settings(const checkpoint::Found& found);

/// Returns the inputs that a checkpoint without a recipe may have had, and that need no path: the
/// synthetic and the default data, or a preset or COUNTxSIZE with its shapes.
std::vector<Arguments> possible_inputs(const checkpoint::Found& found);

/// Reads a text of a checkpoint as the value of the option `name`.
OptionValue read_saved_value(const checkpoint::Found& found, const std::string& name,
                             const std::string& text);

}  // namespace fusedstep::suite
