#pragma once

#include <cstdint>
#include <string>

#include <fusedstep/suite/checkpoint/checkpoint.hpp>
#include <fusedstep/suite/train/recipe.hpp>

// How a checkpoint records its training. Its settings hold what the result depends on, and are
// compared. Its notes hold the options, from which the training can be defined again.
namespace fusedstep::suite {

/// Returns the settings of a training that its optimizer does not know.
checkpoint::Run run_of(const TrainRecipe& recipe);

/// Returns the notes for a checkpoint of a training.
/// @param recipe The training.
/// @param step The number of steps that it has taken.
checkpoint::Settings notes_of(const TrainRecipe& recipe, std::int64_t step);

/// Returns the options of `train` among a checkpoint's notes, by name. It is empty for a checkpoint
/// that has only settings.
checkpoint::Settings stored_options(const checkpoint::Settings& notes);

/// Returns whether a note is one of the `stored_options`.
bool is_stored_option(const std::string& note);

/// Returns a path that `notes_of` has stored, with the home folder in place of a leading ~.
std::string with_home(const std::string& stored_path);

/// Returns each setting in which a training differs from the one that wrote a checkpoint, with a
/// text such as "lr was 0.001, and is now 0.5". Other first weights have the key "model_digest".
checkpoint::Settings changed_settings(const checkpoint::Found& found, const TrainRecipe& recipe);

}  // namespace fusedstep::suite
