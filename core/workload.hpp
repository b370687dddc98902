#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <lockstep/core/ranks/ranks.hpp>
#include <lockstep/core/run.hpp>
#include <lockstep/core/strategy.hpp>

namespace lockstep {

/// The steps between writes to a run file. 0 means no snapshots, and a checkpoint about once a minute.
struct OutputSchedule {
  std::int64_t snapshot_every = 0;
  std::int64_t checkpoint_every = 0;
};

/// The plain facts about one case.
struct Description {
  std::string size;               ///< in a few words: "50,001 points, 36 modes"
  std::int64_t steps = 0;         ///< of the whole case, or the most that it may take
  std::int64_t verify_steps = 0;  ///< after which states are compared and hashed

  /// Why its bits may differ between processors, if they may. In that case `stream` is the reference, and no
  /// state hash is recorded.
  std::optional<std::string> not_portable{};
  bool needs_audit = false;   ///< `verify` checks its ranges and its determinism, as for any user's solver
  bool may_be_calls = false;  ///< its plans may consist of independent calls
  bool has_foreign_code = false;  ///< a user's own code may launch its kernels
  bool has_tolerance = false;     ///< its states agree within one, so their hashes mean nothing
  /// The memory that one run under `cpu` needs. It is set if such runs are slow, and several may run at
  /// once on separate threads.
  std::optional<double> reference_bytes{};

  std::string resolved_case{};  ///< as TOML, with every default written out
  std::string steps_key{};      ///< the key that gives `steps`
  /// The other keys that may change when a run is resumed.
  std::vector<std::string> free_keys{"output.checkpoint_every"};
  OutputSchedule schedule{};
  std::vector<std::filesystem::path> input_files{};  ///< that the case names; no output may replace one
  bool dataset_for_each_field = false;   ///< the run file has /state/NAME, and not a single /state
  bool allows_infinities = false;        ///< in the state, before its last step
  const Ranks* ranks = &Ranks::alone();  ///< those that share its state

  [[nodiscard]] bool portable() const { return !not_portable; }
};

/// One case of a solver: it says what is computed. Anything beyond these three functions is optional, and a
/// workload offers it by also deriving from a class of capabilities.hpp.
class Workload {
 public:
  virtual ~Workload() = default;
  Workload(const Workload&) = delete;
  Workload& operator=(const Workload&) = delete;

  [[nodiscard]] virtual Description describe() const = 0;
  /// Why there is no plan for `target`, if there is none.
  [[nodiscard]] virtual std::optional<std::string> refusal(const Target& target) const = 0;
  [[nodiscard]] virtual std::unique_ptr<Run> start(Strategy& strategy) const = 0;

  /// The capability, or null if the workload does not offer it.
  template <class Wanted>
  [[nodiscard]] const Wanted* as() const {
    if (const auto* own = dynamic_cast<const Wanted*>(this)) return own;
    return wrapped_ != nullptr ? wrapped_->as<Wanted>() : nullptr;
  }

 protected:
  /// A proxy passes the workload that it wraps, and so offers every capability of the wrapped workload in
  /// addition to its own.
  explicit Workload(const Workload* wrapped = nullptr) : wrapped_(wrapped) {}

 private:
  const Workload* wrapped_;
};

/// A workload, and the case that it came from.
struct NamedCase {
  std::string name;
  std::string kind;         ///< the case's `workload` key
  std::string fingerprint;  ///< of its keys and values
  std::shared_ptr<const Workload> workload;
  std::string point{};  ///< on the axes, if there are any: "grid.points:1001"

  [[nodiscard]] std::string label() const { return point.empty() ? name : name + "/" + point; }
};

/// The refusal of a workload that has no hand-fused kernels.
std::optional<std::string> refuse_fused_grains(const Target& target);

}  // namespace lockstep
