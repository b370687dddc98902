#include <algorithm>
#include <csignal>
#include <fstream>
#include <map>
#include <thread>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <lockstep/adopt/recorded/program_recording.hpp>
#include <lockstep/adopt/recorded/recording_file.hpp>
#include <lockstep/core/cuda/device.hpp>
#include <lockstep/core/support/call_site.hpp>
#include <lockstep/core/support/parallel.hpp>
#include <lockstep/core/support/text.hpp>

namespace lockstep::record {
namespace {

constexpr const char* injection_variable = "CUDA_INJECTION64_PATH";

bool is_set(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr && *value != '\0';
}

/// One that has ended, but has not been waited for, has no command line.
bool is_running(int process) { return std::ifstream(fmt::format("/proc/{}/cmdline", process)).peek() != EOF; }

void find_call_sites(std::vector<Site>& sites) {
  parallel_for(std::ssize(sites), cpu_threads(), [&](std::int64_t i, int /*thread*/) {
    const std::vector<CallStack::Frame> stack = std::exchange(sites[i].stack, {});
    const std::string library = library_call(stack);
    sites[i].where = trimmed((library.empty() ? "" : "of " + library + " ") + call_site(stack));
  });
}

std::string some_kernels_of(const RecordedRun& run) {
  constexpr std::size_t most = 12;
  std::set<std::string> names;
  for (const Kernel& kernel : run.kernels) {
    if (names.size() < most) names.insert(kernel.name);
  }
  return fmt::format("Its kernels {} {}", names.size() < most ? "are" : "include", fmt::join(names, ", "));
}

}  // namespace

ProgramRecording::ProgramRecording(std::vector<std::string> command, Request request,
                                   std::string_view recorder, const std::function<int()>& signal_to_pass)
    : command_(std::move(command)), request_(std::move(request)) {
  if (is_set(injection_variable))
    throw EnvironmentError(fmt::format(
        "a profiler is already attached, as {} is set, and CUDA takes only one; record without it",
        injection_variable));
  const NamelessFile library(recorder);
  request_.data_file = data_.path();
  request_.report_file = reports_.path();
  std::vector<std::string> variables{fmt::format("{}={}", injection_variable, library.path()),
                                     fmt::format("{}={}", Request::variable, to_text(request_))};
  if (!request_.range.empty()) variables.push_back("NVTX_INJECTION64_PATH=" + library.path());
  // JAX would take most of the GPU's memory at once, all of which a recording must hold.
  if (!is_set("XLA_PYTHON_CLIENT_PREALLOCATE")) variables.emplace_back("XLA_PYTHON_CLIENT_PREALLOCATE=false");

  const auto program = ChildProcess::in_foreground(command_, variables);
  constexpr std::chrono::duration<double> patience(0.05);
  std::optional<ChildProcess::End> end;
  for (int passed = 0; !(end = program->wait(patience.count()));) {
    if (passed == 0 && (passed = signal_to_pass()) != 0) program->send(passed);
  }
  end_ = *end;
  // The program may have left the work to a process of its own. If it was stopped, so is that one.
  const std::vector<Report> so_far = reports();
  const bool has_result =
      std::ranges::any_of(so_far, [](const Report& report) { return report.run.is_whole; });
  for (const Report& report : so_far) {
    if (!report.failure.empty() || report.run.is_whole || (has_result && report.run.steps == 0)) continue;
    while (end_.signal == 0 && signal_to_pass() == 0 && is_running(report.process))
      std::this_thread::sleep_for(patience);
    if (is_running(report.process)) kill(report.process, SIGTERM);
  }
}

std::vector<Report> ProgramRecording::reports() const {
  const MappedFile file(reports_.path());
  std::map<int, std::string_view> last_lines;
  for (std::string_view text = file.bytes(); text.find('\n') != std::string_view::npos;) {
    const std::string_view line = text.substr(0, text.find('\n'));
    last_lines[std::atoi(line.data())] = line.substr(line.find(' ') + 1);
    text.remove_prefix(line.size() + 1);
  }
  std::vector<Report> reports;
  reports.reserve(last_lines.size());
  for (const auto& [process, line] : last_lines) reports.push_back(report_in(line));
  return reports;
}

std::vector<RecordedRun> ProgramRecording::runs() const {
  const std::string& name = command_[0];
  if (end_.signal != 0)
    throw CheckError(fmt::format("{} {}, so nothing was recorded", name, end_.describe()));
  std::map<std::optional<int>, RecordedRun> by_rank;
  std::map<std::optional<int>, int> programs;  // that have launched a kernel
  for (Report& report : reports()) {
    if (!report.failure.empty())
      throw EnvironmentError(fmt::format("{} could not be recorded: {}", name, report.failure));
    programs[report.run.rank] += report.run.totals.kernels > 0 ? 1 : 0;
    const auto [entry, is_new] = by_rank.try_emplace(report.run.rank);
    if (is_new || report.run.totals.launches > entry->second.totals.launches)
      entry->second = std::move(report.run);
  }
  if (by_rank.size() > 1)
    by_rank.erase(std::nullopt);  // the launcher, or a process that has launched nothing
  if (by_rank.empty()) {
    if (const auto reason = try_select_device(0))
      throw EnvironmentError(fmt::format("nothing was recorded: {} needs a GPU, but {}", name, *reason));
    throw InputError(
        fmt::format("nothing was recorded: {} has not used CUDA. If it does, a profiler, a container or a "
                    "remote launch has kept the recorder out; put lockstep record inside that",
                    name));
  }
  std::vector<RecordedRun> runs;
  for (auto& [rank, run] : by_rank) {
    if (run.window.steps() == 0) explain_absence(run);
    if (programs[rank] > 1)
      run.left_out.insert(fmt::format(
          "it runs {} CUDA programs, and only the one with the most launches is kept", programs[rank]));
    run.command = command_;
    run.exit_status = end_.status;
    find_call_sites(run.window.sites);
    runs.push_back(std::move(run));
  }
  return runs;
}

void ProgramRecording::explain_absence(const RecordedRun& run) const {
  const std::string name = command_[0] + (run.rank ? fmt::format(" (rank {})", *run.rank) : "");
  const auto reason = [&]() -> std::string {
    if (!run.is_whole)
      return "has launched no kernel, or has ended without calling exit before any step was recorded";
    constexpr std::int64_t ample_steps = 32;
    if (run.steps > std::max(request_.first_step, ample_steps))
      return "was always in a capture or a host function at the start of a step, so its memory could not be "
             "read; name another start with --kernel or --range. " +
             some_kernels_of(run);
    if (run.steps > 0)
      return fmt::format(
          "has ended after {}, too soon to record one; try --first-step {} with --kernel NAME. {}",
          counted(run.steps, "step"), std::min<std::int64_t>(run.steps, 2), some_kernels_of(run));
    if (!request_.range.empty()) return fmt::format("has no NVTX range '{}'", request_.range);
    const std::string launches = with_commas(run.totals.kernels);
    if (!request_.kernel.empty())
      return fmt::format("has not launched '{}' twice. {}", request_.kernel, some_kernels_of(run));
    return fmt::format(
        "has no step: its kernel launches, {} in all, do not repeat{}. Run it for longer, or name the step "
        "with --kernel, --range or --period. {}",
        launches, request_.period > 0 ? fmt::format(" after {}", request_.period) : "", some_kernels_of(run));
  };
  throw InputError(fmt::format("nothing was recorded: {} {}", name, reason()));
}

void ProgramRecording::write(const RecordedRun& run, const Descriptor& to,
                             const std::filesystem::path& name) const {
  write_recording(run, MappedFile(data_.path()).bytes(), to, name);
}

}  // namespace lockstep::record
