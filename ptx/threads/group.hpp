// Threads that have all taken the same way through a kernel, as far as that way is known.
#pragma once

#include <map>
#include <span>

#include <lockstep/ptx/threads/algebra.hpp>

namespace lockstep::ptx {

/// One way that the threads may take, if a branch depends on data.
struct Path {
  struct Stored {
    std::uint64_t bytes;
    Value value;
  };

  int block = 0;
  std::size_t statement = 0;
  std::vector<Value> registers{};
  std::map<std::uint64_t, Stored> own_memory{};  ///< what is known of it, by address

  /// Whether it allows all that `other` does.
  [[nodiscard]] bool covers(const Path& other) const;
  /// Makes it do so. What differs becomes unknown, for this cause.
  void join(const Path& other, Cause cause);
};

/// Of a loop that is in progress.
struct LoopRecord {
  bool was_left = false;             ///< by some path, in this pass
  bool has_known_test = false;       ///< for its end, in this pass
  std::int64_t passes_in_doubt = 0;  ///< after which it may have ended
  std::vector<Path> last_pass{};
};

/// An access of each thread of a box.
struct BoxAccess {
  const Site* site;
  bool is_certain;
  std::uint64_t bytes, origin;
  Formula address;  ///< linear
};

struct Group {
  /// It has no variables once the threads are listed.
  Box box{};
  std::array<Value, 3> listed_position{};
  std::size_t listed = 0;

  std::vector<Path> paths{};          ///< the one that is furthest behind comes last
  std::map<int, LoopRecord> loops{};  ///< by their latches
  std::vector<BoxAccess> accesses{};  ///< in the order in which they were made, until they are reported
  bool has_ended_path = false;        ///< so no later access is certain
  bool was_divided = false;           ///< for the statement that comes next

  /// Keeps a few paths at one place apart, as in an upwind stencil. More are joined into one.
  void add(Path path);

  /// Makes one variable of two, where nothing tells them apart, as with the block and the thread of a global
  /// index. False if there are no such two.
  bool merge_variables();
  [[nodiscard]] Group after(const Substitution& substitution) const;
  /// It must have no accesses.
  [[nodiscard]] Group as_list(const BoxLanes& lanes) const;
  /// The listed threads with these indices.
  [[nodiscard]] Group among(std::span<const std::uint32_t> lanes) const;
};

}  // namespace lockstep::ptx
