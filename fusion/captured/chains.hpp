// Launches whose dependences stay within a thread, or within their only block, become one kernel, in which
// values pass in registers. Chains that share no data get different blocks of one launch.
#pragma once

#include <lockstep/fusion/captured/part.hpp>

namespace lockstep::captured {

struct Chain {
  Members operations{};
  std::array<std::uint32_t, 3> extent{1, 1, 1};         ///< of its threads
  std::optional<std::array<std::uint32_t, 3>> block{};  ///< unless any number of threads along x will do
};

/// Chains and single operations that may run side by side.
using Level = std::vector<Chain>;

/// With `is_late`, each operation runs as late as it can, and so beside those that use its results.
std::vector<Level> levels_of_chains(const Cycle& cycle, const Members& operations, bool is_late);

/// Which kernels are scheduled while the one ahead still runs. The blocks of a long one may then be spread
/// unevenly.
enum class EarlyStart { none, of_short_kernels, all };

struct ChainOptions {
  bool is_late = false;
  bool keeps_chains_apart = false;  ///< each has a kernel of its own
  EarlyStart early = EarlyStart::none;
  std::uint32_t threads = 128;  ///< of a block, where any number will do
  bool renames = false;         ///< they are those of a `Renaming`, so even a single kernel is rewritten
};

/// `live` are the bytes that are needed after the operations. Throws `NotSupported` if the code would be too
/// long.
std::vector<Part> chained(const Cycle& cycle, const Members& operations, ptx::ByteSet live,
                          const ChainOptions& options);

/// One kernel for these chains. With `most_passes` above 0 they are the whole cycle.
FusedKernel kernel_of(const Cycle& cycle, const Level& chains, const ptx::ByteSet& live,
                      std::int64_t most_passes, std::uint32_t threads, bool starts_next_early);

}  // namespace lockstep::captured
