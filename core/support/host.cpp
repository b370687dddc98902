#include <algorithm>
#include <array>
#include <fstream>
#include <optional>

#include <fmt/format.h>
#include <unistd.h>

#include <lockstep/core/cuda/device_memory.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/core/support/cgroup.hpp>
#include <lockstep/core/support/host.hpp>
#include <lockstep/core/support/text.hpp>

namespace lockstep {
namespace {

thread_local Sharers current_sharers;

/// The value of the first line "key : value" in a file under /proc.
std::optional<std::string> proc_value(const char* file, const std::string& key) {
  std::ifstream in(file);
  for (std::string line; std::getline(in, line);) {
    if (!line.starts_with(key)) continue;
    const std::size_t start = line.find_first_not_of(" \t:", key.size());
    if (start != std::string::npos) return line.substr(start);
  }
  return std::nullopt;
}

std::size_t available_bytes(Place place) {
  if (place == Place::device) return device_memory::free_bytes();
  const auto kilobytes = proc_value("/proc/meminfo", "MemAvailable");
  return kilobytes ? std::stoull(*kilobytes) * 1024
                   : static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
}

}  // namespace

std::string cpu_name() { return proc_value("/proc/cpuinfo", "model name").value_or("CPU"); }

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

int cpu_lanes() {
#ifdef __x86_64__
  return __builtin_cpu_supports("avx512f") ? 8 : 4;
#else
  return 2;
#endif
}

MemoryShare::MemoryShare(const Sharers& sharers) { current_sharers = sharers; }
MemoryShare::~MemoryShare() { current_sharers = {}; }

void require_free(Place place, double bytes, const std::string& what) {
  const bool host = place == Place::host;
  const int ranks = host ? current_sharers.of_host : current_sharers.of_gpu;
  const std::size_t in_machine = available_bytes(place);
  const std::size_t allowed =
      host ? std::min(in_machine, cgroup_free_bytes().value_or(in_machine)) : in_machine;
  const double available = static_cast<double>(allowed) / ranks;
  if (bytes <= available) return;
  throw EnvironmentError(fmt::format(
      "{} needs {} of {} memory, and {} is free{}{}", what, in_bytes(bytes), host ? "host" : "device",
      in_bytes(available),
      ranks > 1 ? fmt::format(" for each of the {}'s {} ranks", host ? "host" : "GPU", ranks) : "",
      allowed < in_machine ? " under the limit of this job or container; ask for more, as with Slurm's --mem"
                           : ""));
}

}  // namespace lockstep
