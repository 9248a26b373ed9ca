#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include <fusedstep/comm/transport.hpp>
#include <fusedstep/kernels/core/device.hpp>

// Blocking messages in host memory between two ranks, like `MPI_Send` and `MPI_Recv`.
namespace fusedstep::checkpoint {

enum class Direction : std::uint8_t { send, receive };

/// Sends or receives bytes whose number both ranks know.
inline void transfer_block(Transport& transport, Direction direction, int peer,
                           std::span<std::byte> bytes) {
  constexpr int channel = Transport::channels - 1;  // No collective uses this one.
  const Executor host = fusedstep::detail::any_host_executor();
  const Message message{.peer = peer, .data = bytes.data(), .bytes = std::ssize(bytes)};
  const std::span<const Message> one(&message, 1);
  const std::span<const Message> none;
  const bool sends = direction == Direction::send;
  transport.start(host, channel, sends ? one : none, sends ? none : one);
  transport.finish(host, channel);
}

/// Sends or receives a list whose length only the sender knows.
template <class Item>
void transfer_list(Transport& transport, Direction direction, int peer, std::vector<Item>& list) {
  std::size_t size = list.size();
  transfer_block(transport, direction, peer, std::as_writable_bytes(std::span(&size, 1)));
  list.resize(size);
  if (size > 0) transfer_block(transport, direction, peer, std::as_writable_bytes(std::span(list)));
}

}  // namespace fusedstep::checkpoint
