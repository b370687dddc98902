// Which datasets of a run file hold what. docs/reference.md lists them.
#pragma once

#include <lockstep/core/ranks/shares.hpp>
#include <lockstep/core/workload.hpp>
#include <lockstep/io/hdf5.hpp>

namespace lockstep {

/// The functions that take a state are collective: every rank passes its share, and only rank 0 has a `file`.
class RunLayout {
 public:
  virtual ~RunLayout() = default;

  /// Makes the datasets for states of this shape, also for a run that is resumed. Those of the state are
  /// /state, or are below it. Any other is either filled here, or grows.
  virtual void create(Hdf5File* file, const Fields& state) const = 0;
  virtual void write_state(Hdf5File* file, const Fields& state) const = 0;
  virtual void append_snapshot(Hdf5File* file, const Checkpoint& checkpoint) const = 0;
  /// This rank's share of the stored state. Throws `InputError` unless it has the shape of `like`.
  [[nodiscard]] virtual Fields read_state(const Hdf5File& file, Fields like) const = 0;

  /// By default observations are not stored.
  virtual void append_observations(Hdf5File& /*file*/, const Fields& /*observations*/) const {}
  /// Removes what was stored of the steps after `last`.
  virtual void drop_after(Hdf5File& file, const Checkpoint& last) const = 0;

  /// What keeps the case from continuing a stored run whose keys match its own, if anything does.
  [[nodiscard]] virtual std::optional<std::string> resume_refusal(const Hdf5File& /*stored*/) const {
    return std::nullopt;
  }
  [[nodiscard]] virtual std::string describe(const NotFinite& value, const Fields& state) const {
    return value.describe(state);
  }
};

/// For a dataset that gains a row at step 0 and then after `every` so many steps. A short run gets short
/// chunks, and so does one with wide rows, since a chunk takes its whole room on the disk and in memory.
std::size_t rows_in_chunk(std::int64_t steps, std::int64_t every, std::size_t row_bytes = sizeof(double));

/// The workload's own layout, or else one that stores each field as a matrix of rows by values.
std::shared_ptr<RunLayout> run_layout_of(const Workload& workload);

}  // namespace lockstep
