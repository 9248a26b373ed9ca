#pragma once

#include <optional>

#include <CLI/CLI.hpp>

#include <fusedstep/suite/cli/command_line.hpp>

// The flags with which `step` advises on a codec.
namespace fusedstep::suite {

/// Any of these flags begins a request in `advice`, which must outlive the parsing.
void add_advice_options(CLI::App& app, std::optional<results::AdviceRequest>& advice);

/// Adds codecs to the axes. Advice and a study of gradient files take all codecs by default, and
/// advice always needs exact and bf16, which it compares with.
void apply_advice_defaults(const RunOptions& run, Axes& axes);

}  // namespace fusedstep::suite
