#include <fmt/format.h>
#include <unistd.h>

#include <lockstep/cli/record_options.hpp>
#include <lockstep/core/support/text.hpp>
#include <lockstep/run/stop_signals.hpp>

namespace lockstep::cli {

void RecordOptions::declare(CommandLine& line) {
  if (!line.can_record) return;
  line.program = &command;
  constexpr std::pair<double, double> counts{1, 1e15};
  line.add(
      {"--kernel", &request.kernel, "A step of the program starts at each launch of this kernel", "NAME"});
  line.add({.names = "--range",
            .variable = &request.range,
            .help = "A step starts with each NVTX range of this name",
            .value_name = "NAME",
            .excludes = "--kernel"});
  line.add({.names = "--period",
            .variable = &request.period,
            .help = "A step is so many launches of kernels and graphs",
            .value_name = "N",
            .range = {{1, 32'768}}});
  line.add({.names = "--first-step",
            .variable = &request.first_step,
            .help = "The first step to record (default: an early one)",
            .value_name = "N",
            .range = counts});
  line.add({.names = "--window",
            .variable = &request.window,
            .help = "The number of steps to record (default: about 30 ms of them)",
            .value_name = "N",
            .range = counts});
  line.add({"--stop", &request.stops, "End the program once those steps are recorded"});
}

std::unique_ptr<record::ProgramRecording> RecordOptions::run(const Context& context) const {
  if (request.period > 0 && !(request.kernel + request.range).empty())
    throw InputError("--period, --kernel and --range each name the step; give one of them");
  if (context.program.recorder.value().empty())
    throw EnvironmentError("this build cannot record: that needs CUDA 12.4 or later, with CUPTI");
  context.out.flush();
  const StopSignals signals;
  const auto signal_to_pass = [] {
    const bool has_reached_program =
        StopSignals::received() == SIGINT && tcgetpgrp(STDERR_FILENO) == getpgrp();  // from the terminal
    return has_reached_program ? 0 : StopSignals::received();
  };
  auto recording =
      std::make_unique<record::ProgramRecording>(command, request, *context.program.recorder, signal_to_pass);
  if (StopSignals::received() != 0)
    throw Interrupted(
        fmt::format("stopped; {} {}, and nothing was recorded", command[0], recording->end().describe()));
  return recording;
}

CaseOptions RecordOptions::with_recordings(const Context& context, CaseOptions options) const {
  if (command.empty()) {
    if (request == record::Request()) return options;
    throw InputError(
        "--kernel, --range, --period, --first-step, --window and --stop are for recording; name the program "
        "after --");
  }
  if (!options.cases.empty()) throw InputError("give either cases or a program after --, not both");
  if (launched_ranks() > 1)
    throw InputError(
        "under mpirun, use record, which writes a file for each rank, and then name that file without "
        "mpirun");
  // A mistake in the options should not cost a run of the program. Device -1 leaves the GPU to it.
  static_cast<void>(Registry(-1).select(options.strategies));
  static_cast<void>(options.gpu.index());
  const auto recording = run(context);
  for (const record::RecordedRun& run : recording->runs()) {
    const auto file = std::make_shared<const NamelessFile>();
    recording->write(run, file->descriptor(), "a temporary file");
    const std::string name = std::filesystem::path(command[0]).filename().string() +
                             (run.rank ? fmt::format(".{}", *run.rank) : "");
    options.cases.push_back(file->path());
    options.recordings.emplace_back(name, file);
    context.note(fmt::format("recorded {}: {}", name, summary_of(run)));
  }
  if (recording->end().status != 0)
    context.note(fmt::format("warning: {} {}", command[0], recording->end().describe()));
  return options;
}

std::string summary_of(const record::RecordedRun& run) {
  std::string text = fmt::format("{}; a step starts at {}", run.describe_window(), run.step_start);
  for (const std::string& obstacle : run.window.obstacles) text += "; it cannot be replayed, as " + obstacle;
  for (const std::string& reason : run.left_out) {
    if (!run.window.obstacles.contains(reason)) text += "; " + reason;
  }
  return text;
}

}  // namespace lockstep::cli
