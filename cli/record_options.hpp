// What `record`, and `verify` and `bench` of a program, share.
#pragma once

#include <lockstep/adopt/recorded/program_recording.hpp>
#include <lockstep/cli/case_options.hpp>

namespace lockstep::cli {

struct RecordOptions {
  std::vector<std::string> command;
  record::Request request;

  /// It adds nothing if the program cannot record.
  void declare(CommandLine& line);
  /// Runs the program to its end.
  [[nodiscard]] std::unique_ptr<record::ProgramRecording> run(const Context& context) const;
  /// If there is a command: `options`, with its recordings as the cases. They last as long as the result.
  [[nodiscard]] CaseOptions with_recordings(const Context& context, CaseOptions options) const;
};

/// "steps 5 to 68 of 1,000; a step starts at each launch of 'flux'"
std::string summary_of(const record::RecordedRun& run);

}  // namespace lockstep::cli
