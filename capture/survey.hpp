// Runs, watches and captures a user's launch code, in this process, to make a recording of it.
#pragma once

#include <lockstep/capture/capturer.hpp>
#include <lockstep/capture/recording.hpp>
#include <lockstep/core/stop_condition.hpp>

namespace lockstep::capture {

/// A user's solver on the current GPU.
struct Instance {
  Segment step;               ///< each call in it is the user's own code
  std::vector<Range> memory;  ///< that the steps change; the arrays of the state come first
  std::optional<StopCondition> stop;
  std::function<Fields()> state;
};

enum class Extent {
  first_steps,  ///< as many as a moment allows
  whole_case,
};

struct Program {
  Recording recording;  ///< with only what the program says of itself
  std::int64_t steps = 0;
  Extent extent = Extent::whole_case;
  /// A plan is built anew for each pass over its steps, since only that puts its host variables back.
  std::function<Instance()> build;
  /// For an adopted step that `can_rewind`, puts its host variables back to step 0.
  std::function<void()> rewind{};
  std::size_t added_launches = 0;  ///< by Lockstep, to each adopted step
};

struct Surveyed {
  Recording recording;
  /// Of the first steps, as many as a pattern of a short period can have.
  std::vector<Capture> captures{};
};

/// It leaves the memory as it found it, but not the host variables.
Surveyed survey(Program program, const Capturer& capturer);

}  // namespace lockstep::capture
