#include <lockstep/cli/reports.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/io/files.hpp>
#include <lockstep/run/failure.hpp>

namespace lockstep::cli {

CheckReports::CheckReports(std::string command, const std::string& json, const std::string& junit)
    : command_(std::move(command)), json_{json, FileKind::checks}, junit_{junit, FileKind::junit} {
  json_.check();
  junit_.check();
  const std::vector<Check> unfinished =
      ended_by("the command has not finished; it was killed, or has crashed");
  if (!json.empty() && !is_stream(follow_links(json))) json_.write(to_json(unfinished));
  if (!junit.empty() && !is_stream(follow_links(junit)))
    junit_.write(to_junit(unfinished, "lockstep " + command_));
}

std::vector<Check> CheckReports::ended_by(const std::string& reason) const {
  std::vector<Check> checks = so_far;
  checks.push_back(Check::of("lockstep", Check::Kind::audit, command_, Verdict::ended_early, reason));
  return checks;
}

void CheckReports::write(const std::vector<Check>& checks) {
  is_written_ = true;
  json_.write(to_json(checks));
  junit_.write(to_junit(checks, "lockstep " + command_));
}

int CheckReports::guard(const std::function<int()>& command) {
  try {
    return command();
  } catch (const std::exception&) {
    const std::string reason = failure_of(std::current_exception()).message;
    try {
      if (!is_written_) write(ended_by(reason));
    } catch (const Error&) {
      // The first error says more.
    }
    throw;
  }
}

}  // namespace lockstep::cli
