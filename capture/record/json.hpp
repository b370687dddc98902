// A recorded run as JSON, and the messages between `record` and the library that it injects.
#pragma once

#include <lockstep/capture/record/recorded_run.hpp>

namespace lockstep::record {

/// How the user has named the step, if at all, and which steps to keep.
struct Request {
  static constexpr const char* variable = "LOCKSTEP_RECORD";  ///< of the environment, which holds it

  std::string kernel{}, range{};
  std::int64_t period = 0, first_step = 0, window = 0;
  bool stops = false;  ///< the program ends once the window is recorded
  /// Every process of the program appends to these two files.
  std::string data_file{}, report_file{};

  bool operator==(const Request&) const = default;
};

/// A line of the report file is the number of a process, a space, and this. The last of a process counts.
struct Report {
  int process = 0;
  std::string failure{};  ///< of the recorder
  RecordedRun run{};
};

/// Each is one line.
std::string to_text(const Request& request);
std::string to_text(const Report& report);
std::string to_text(const RecordedRun& run);

/// These throw a `std::exception` for text that is no such value.
Request request_in(std::string_view text);
Report report_in(std::string_view text);
RecordedRun run_in(std::string_view text);

}  // namespace lockstep::record
