#pragma once

#include <functional>

#include <fusedstep/suite/checkpoint/header.hpp>

namespace fusedstep::checkpoint {

/// Runs work that involves no other rank. If it throws anywhere, all ranks throw the first failure,
/// as a `Damaged`, a `Refusal` or a `Failure`.
void together(Transport& transport, const std::function<void()>& local_work);

}  // namespace fusedstep::checkpoint
