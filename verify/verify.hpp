#pragma once

#include <lockstep/core/error.hpp>
#include <lockstep/core/workload.hpp>
#include <lockstep/verify/check.hpp>
#include <lockstep/verify/hash_file.hpp>
#include <lockstep/verify/reference.hpp>

namespace lockstep {

/// In place of the hash of a state that has agreed with the reference's within the solver's tolerance.
inline constexpr const char* hash_within_tolerance = "within tolerance";
/// In place of a hash that nobody is going to keep.
inline constexpr const char* hash_not_computed = "not computed";
enum class Hashing { always, where_recorded };

/// A fresh run of the case's `verify_steps`, but no more than `most_steps`.
struct ShortRun {
  ShortRun(const Workload& workload, const StrategyKind& kind, std::int64_t most_steps = INT64_MAX);

  Outcome outcome;
  std::int64_t steps = 0;     ///< fewer, if it stopped by itself
  Counters counters;          ///< without the set-up
  double thread_seconds = 0;  ///< that the calling thread computed for, likewise
  std::string remark;         ///< of the strategy
};

/// Runs the reference and each of `kinds` for the case's `verify_steps`, and compares every bit of state and
/// observations. Returns a check for the reference, then one for each other kind. A state that is not
/// finite fails even if all agree, and so does a reference that differs from itself or changes nothing.
/// `expected` is the reference's run, if that has been made.
std::vector<Check> compare_strategies(const NamedCase& subject, const StrategyKind& reference,
                                      const std::vector<StrategyKind>& kinds,
                                      const ShortRun* expected = nullptr, Hashing hashing = Hashing::always);

/// After `error`, throws it again if it has left the GPU unusable, as an illegal address does.
void require_working_gpu(const DeviceError& error);

/// Checks the hash of the reference's state against the recorded one.
Check check_hash(const NamedCase& subject, const std::string& state_hash, const RecordedHashes& recorded);

/// Runs the workload's accuracy checks with `kind`.
std::vector<Check> check_accuracy(const NamedCase& subject, const StrategyKind& kind, bool long_ones = true);

}  // namespace lockstep
