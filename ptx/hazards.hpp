// The faults that the accesses of some steps show, whether or not they change a result.
#pragma once

#include <lockstep/ptx/analysis.hpp>

namespace lockstep::ptx {

struct Hazard {
  enum class Kind {
    race,            ///< of two operations that nothing orders
    race_of_blocks,  ///< of one kernel
    out_of_bounds,
    unwritten_read,
  };

  Kind kind;
  std::size_t operation = 0;  ///< the later one, if there are two
  bool is_certain = false;    ///< the accesses happen whatever the data
  bool reads = false;         ///< one of them is a read or an atomic; two writes may have the same value
  ByteSet bytes{};
  std::string text{};             ///< with the accesses and their source lines
  bool is_within_a_call = false;  ///< both operations of a race are launches of one `launch` operation
  std::size_t earlier = 0;
};

struct Hazards {
  std::vector<Hazard> found{};  ///< the gravest few of each kind
  /// Some operations are unordered, and their code cannot show that their order has no effect.
  bool needs_trials = false;
};

Hazards find_hazards(const Analysis& analysis);

// Its parts. The first leaves out all but `most` races.
Hazards find_races(const Analysis& analysis, std::size_t most);
std::optional<Hazard> find_race_of_blocks(const Analysis& analysis, std::size_t operation);
/// All that the first block to change this byte may change, as far as its addresses are known.
ByteSet writes_of_block(const Analysis& analysis, std::size_t operation, std::uint64_t address);

/// "'flux'", or "'flux #2'" for the second of that name in its step.
std::string name_of(const Analysis& analysis, std::size_t operation);
/// "'flux' writes it at heat.cu:12", or "may write" if that is not certain.
std::string describe_access(const std::string& subject, Mode mode, const Site* site, bool is_certain);

}  // namespace lockstep::ptx
