#include <algorithm>
#include <cmath>
#include <iostream>

#include <fmt/format.h>
#include <unistd.h>

#include <lockstep/cli/progress.hpp>
#include <lockstep/core/support/text.hpp>

namespace lockstep::cli {
namespace {

constexpr const char* clear_line = "\r\x1b[K";

std::string as_clock(double seconds) {
  const long long whole = std::llround(std::min(seconds, 1e12));
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

}  // namespace

Progress::~Progress() {
  if (drawn_) err_ << clear_line << std::flush;
}

void Progress::show(double share, std::int64_t steps) {
  if (!start_) {
    start_ = {share, steps};
    since_start_ = since_shown_ = {};
  }
  if (since_shown_.seconds() < interval_ || share <= start_->first) return;
  since_shown_ = {};
  const double seconds = since_start_.seconds();
  const std::string line =
      fmt::format("{:3.0f}%  step {}  {} steps/s  {} left", std::floor(100 * share), with_commas(steps),
                  figure(static_cast<double>(steps - start_->second) / seconds),
                  as_clock(seconds * (1 - share) / (share - start_->first)));
  constexpr std::size_t width = 20;
  drawn_ = terminal_;
  err_ << (terminal_ ? fmt::format("{}[{:<{}}] {}", clear_line,
                                   std::string(static_cast<std::size_t>(std::min(share, 1.0) * width), '#'),
                                   width, line)
                     : line + '\n')
       << std::flush;
}

bool is_terminal(const std::ostream& stream) { return &stream == &std::cerr && isatty(STDERR_FILENO) != 0; }

}  // namespace lockstep::cli
