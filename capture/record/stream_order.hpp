#pragma once

#include <cstdint>
#include <map>
#include <vector>

namespace lockstep::record {

/// Turns streams and events into the edges between operations, which it knows by their indices.
class StreamOrder {
 public:
  using Operations = std::vector<int>;  ///< in rising order
  struct Stream {
    enum class Kind { legacy, blocking, non_blocking };
    std::uint64_t id;
    Kind kind;
    auto operator<=>(const Stream&) const = default;  // NOLINT(modernize-use-nullptr): it has no 0
  };

  /// What the next operation on `stream` waits for.
  [[nodiscard]] Operations ahead_of(const Stream& stream) const;
  /// `last` have been queued after all of `ahead_of(stream)`.
  void queue(const Stream& stream, Operations last);
  void record_event(std::uint64_t event, const Stream& stream);
  void wait_for_event(const Stream& stream, std::uint64_t event);
  /// Orders all that comes later after all so far.
  void join_all();

 private:
  Operations joined_;
  std::map<Stream, Operations> streams_;
  std::map<std::uint64_t, Operations> events_;
};

}  // namespace lockstep::record
