#pragma once

#include <set>

#include <lockstep/core/cuda/stream.hpp>

namespace lockstep::capture {

/// The other streams and the events that captured steps have used. Their graph runs on one stream and records
/// no event, so the order that the program expects of those is made round it.
class Forks {
 public:
  /// Makes `stream` wait for all that the other streams have been given.
  void join(cudaStream_t stream) const;
  /// Makes the other streams wait for `stream`, and records the events on it.
  void fork(cudaStream_t stream) const;

  std::set<cudaStream_t> streams;
  std::set<cudaEvent_t> events;

 private:
  cuda::Event handover_{cuda::Event::Use::ordering};
};

}  // namespace lockstep::capture
