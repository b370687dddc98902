#pragma once

#include <lockstep/capture/record/recorded_run.hpp>
#include <lockstep/core/workload.hpp>

namespace lockstep::ptx {
class Analysis;
}

namespace lockstep::record {

/// What the workload of a recording has beyond any other.
class Replay {
 public:
  virtual ~Replay() = default;

  [[nodiscard]] virtual const RecordedRun& run() const = 0;
  /// One step as a plan that cannot run. It needs no GPU.
  [[nodiscard]] virtual Plan outline() const = 0;
  /// Of the whole window. It needs no GPU.
  [[nodiscard]] virtual std::shared_ptr<const ptx::Analysis> analysis() const = 0;
  /// Loads the recording onto the GPU, and says what rules a replay out.
  [[nodiscard]] virtual std::set<std::string> obstacles() const = 0;
  /// Where the program's memory from `begin` on now lies, up to `end` or the end of its allocation.
  [[nodiscard]] virtual std::optional<Range> range_at(std::uint64_t begin, std::uint64_t end) const = 0;
  /// Replaces the state of the run that has the memory, and has ended the window, with the program's own.
  virtual void write_own_result() const = 0;
  /// Takes that run through the window, to learn which bytes of new allocations no step writes, and which the
  /// program's result should therefore leave alone. False if the window leaves no new allocation.
  virtual bool find_unwritten(Run& run) const = 0;
  /// The typical size of a value, for each array of the state.
  [[nodiscard]] virtual std::vector<double> scales() const = 0;
  [[nodiscard]] virtual bool keeps_waits() const = 0;
  /// The same steps without the host's waits and reads, and with a graph for each set of arguments.
  [[nodiscard]] virtual std::unique_ptr<Workload> without_waits() const = 0;
};

}  // namespace lockstep::record
