// A framework such as PyTorch captures a step itself, to keep its allocator and its random generator right.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

struct CUgraph_st;
struct CUstream_st;

namespace lockstep::detail {

struct Framework {
  struct Capture {
    CUgraph_st* graph;    ///< which stays the framework's
    std::int64_t ticket;  ///< for `before_replay`; 0 if this graph does not need it
  };

  /// Captures one step on this stream. The memory that the graph uses must last until the command ends.
  std::function<Capture(CUstream_st* stream)> capture;
  std::function<void(CUstream_st* stream, std::int64_t ticket)> before_replay;
  /// The line of the user's source that is running. It may be empty.
  std::function<std::string()> where{};
};

}  // namespace lockstep::detail
