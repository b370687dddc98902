#pragma once

#include <lockstep/capture/record/json.hpp>
#include <lockstep/io/files.hpp>

namespace lockstep::record {

/// One run of a program, with the recorder injected into each of its processes.
class ProgramRecording {
 public:
  /// Returns when the program has ended. `recorder` is the library. `signal_to_pass` is asked all the time,
  /// and the first that is not 0 is sent to the program.
  ProgramRecording(std::vector<std::string> command, Request request, std::string_view recorder,
                   const std::function<int()>& signal_to_pass);

  [[nodiscard]] const ChildProcess::End& end() const { return end_; }
  /// One, or one for each rank: that of the process with the most launches. It throws the reason if there is
  /// none, or if some rank has none.
  [[nodiscard]] std::vector<RecordedRun> runs() const;
  void write(const RecordedRun& run, const Descriptor& to, const std::filesystem::path& name) const;

 private:
  /// The last of each process.
  [[nodiscard]] std::vector<Report> reports() const;
  [[noreturn]] void explain_absence(const RecordedRun& run) const;

  std::vector<std::string> command_;
  Request request_;
  NamelessFile data_, reports_;
  ChildProcess::End end_;
};

}  // namespace lockstep::record
