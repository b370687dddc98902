// Progress of the checks that cover a whole case, which no clock may end.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include <lockstep/core/support/stopwatch.hpp>

namespace lockstep {

/// While it lives, it gets a line from time to time for each `LongTask` of this thread.
class ProgressListener {
 public:
  explicit ProgressListener(std::function<void(const std::string&)> hear, double seconds_between_lines = 10);
  ~ProgressListener();
  ProgressListener(const ProgressListener&) = delete;
  ProgressListener& operator=(const ProgressListener&) = delete;

 private:
  friend class LongTask;

  [[nodiscard]] bool is_due() const { return clock_.seconds() >= next_line_; }
  static bool is_any_due();

  std::function<void(const std::string&)> hear_;
  double seconds_between_lines_;
  double next_line_;  ///< by `clock_`
  Stopwatch clock_;
  ProgressListener* outer_;
};

class LongTask {
 public:
  /// `activity` is such as "capturing".
  LongTask(std::string activity, std::int64_t steps) : activity_(std::move(activity)), steps_(steps) {}

  /// For work whose length is not known. It may say what begins.
  static void announce(const std::string& activity);

  /// It may say: "capturing: step 300 of 20,000, about 40 s left".
  void reached(std::int64_t step) const;

 private:
  std::string activity_;
  std::int64_t steps_;
  Stopwatch clock_;
};

}  // namespace lockstep
