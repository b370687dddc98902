#include <cmath>
#include <cstdlib>
#include <fstream>
#include <regex>
#include <sstream>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <glob.h>
#include <unistd.h>

#include <lockstep/bench/profile/findings.hpp>
#include <lockstep/bench/profile/nsys.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/core/support/process.hpp>
#include <lockstep/core/support/text.hpp>

namespace lockstep {
namespace {

namespace fs = std::filesystem;

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

bool can_run(const fs::path& file) { return access(file.c_str(), X_OK) == 0 && !fs::is_directory(file); }

std::vector<fs::path> candidates() {
  const std::string bundled = "host/target-linux-x64/nsys";
  std::vector<fs::path> found;
  std::vector<fs::path> beside_ncu;
  std::istringstream folders(variable("PATH"));
  for (std::string folder; std::getline(folders, folder, ':');) {
    found.push_back(fs::path(folder) / "nsys");
    if (const fs::path ncu = fs::path(folder) / "ncu"; can_run(ncu))
      beside_ncu.push_back(fs::canonical(ncu).parent_path() / bundled);
  }
  const std::string toolkit = variable("CUDA_HOME").empty() ? "/usr/local/cuda" : variable("CUDA_HOME");
  const std::vector<std::string> patterns{toolkit + "/bin/nsys", "/opt/nvidia/nsight-systems*/*/bin/nsys",
                                          toolkit + "/nsight-compute*/" + bundled,
                                          "/opt/nvidia/nsight-compute/*/" + bundled};
  for (const std::string& pattern : patterns) {
    glob_t matches{};
    if (glob(pattern.c_str(), 0, nullptr, &matches) == 0) {
      for (std::size_t i = matches.gl_pathc; i-- > 0;)
        found.emplace_back(matches.gl_pathv[i]);  // the newest first
    }
    globfree(&matches);
  }
  found.insert(found.end(), beside_ncu.begin(), beside_ncu.end());
  return found;
}

/// Earlier versions have other names for their reports.
void require_recent(const fs::path& program) {
  constexpr int oldest_year = 2023;
  const ChildProcess nsys({program.string(), "--version"}, ".");
  static_cast<void>(nsys.wait(HUGE_VAL));
  const std::string output = nsys.output();
  if (std::smatch version; std::regex_search(output, version, std::regex(R"(version (\d{4})\.\d+)")) &&
                           std::stoi(version[1]) < oldest_year)
    throw EnvironmentError(
        fmt::format("{} is {}, and profile needs {}.1 or later; name a newer one with --nsys",
                    program.string(), version.str(), oldest_year));
}

}  // namespace

Nsys::Nsys(const std::string& program) {
  for (const fs::path& candidate : program.empty() ? candidates() : std::vector<fs::path>{program}) {
    if (!can_run(candidate)) continue;
    program_ = fs::absolute(candidate);
    require_recent(program_);
    return;
  }
  throw EnvironmentError(program.empty() ? "nsys is not on PATH, in CUDA_HOME or under /opt/nvidia; install "
                                           "Nsight Systems, or name it with --nsys"
                                         : "--nsys " + program + " cannot be run");
}

void Nsys::run(std::vector<std::string> arguments, const fs::path& log) const {
  arguments.insert(arguments.begin(), program_.string());
  std::string shown = "$";
  for (const std::string& argument : arguments) shown.append(" ").append(shell_word(argument));
  std::ofstream file(log, std::ios::app);
  if (!(file << shown << std::endl)) throw EnvironmentError("cannot write " + log.string());

  const ChildProcess nsys(arguments, ".");
  const ChildProcess::End end = nsys.wait(HUGE_VAL).value();
  file << nsys.output();
  if (end.status != 0 || end.signal != 0)
    throw EnvironmentError(fmt::format("nsys {} failed; {} has what it printed", arguments[1], log.string()));
}

void Nsys::capture(const std::vector<std::string>& command, const fs::path& stem) const {
  const std::string base = fs::absolute(stem).string();
  // nsys stats exits 0 also when it writes nothing, so no older file may be left to be read.
  for (const char* report : exported_reports) fs::remove(fmt::format("{}_{}.csv", base, report));
  for (const char* suffix : {".log", ".nsys-rep", ".sqlite"}) fs::remove(base + suffix);
  std::string pattern;
  for (const char c : base) pattern.append(c == '%' ? 2 : 1, c);  // nsys expands what follows a single one

  // Without node tracing a graph's kernels are missing. Sampling needs rights that containers lack.
  std::vector<std::string> arguments{"profile",       "--trace=cuda,nvtx", "--cuda-graph-trace=node",
                                     "--sample=none", "--cpuctxsw=none",   "--output",
                                     pattern};
  arguments.insert(arguments.end(), command.begin(), command.end());
  run(arguments, base + ".log");
  run({"stats", "--report", fmt::format("{}", fmt::join(exported_reports, ",")), "--format", "csv",
       "--output", base, base + ".nsys-rep"},
      base + ".log");
  fs::remove(base + ".sqlite");
}

}  // namespace lockstep
