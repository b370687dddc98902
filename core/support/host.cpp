#include <algorithm>
#include <array>
#include <fstream>
#include <optional>

#include <fmt/format.h>
#include <sys/mman.h>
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

void prefer_huge_pages(std::byte* block, std::size_t bytes) {
  constexpr std::size_t huge_page = std::size_t{2} << 20U;
  if (bytes < 2 * huge_page) return;
  const std::size_t skipped = -reinterpret_cast<std::uintptr_t>(block) % huge_page;
  madvise(block + skipped, (bytes - skipped) / huge_page * huge_page, MADV_HUGEPAGE);
}

MemoryShare::MemoryShare(const Sharers& sharers) { current_sharers = sharers; }
MemoryShare::~MemoryShare() { current_sharers = {}; }

double free_bytes_at(Place place) {
  if (place == Place::device) return static_cast<double>(available_bytes(place)) / current_sharers.of_gpu;
  return static_cast<double>(std::min(available_bytes(place), cgroup_free_bytes().value_or(SIZE_MAX))) /
         current_sharers.of_host;
}

void require_free(Place place, double bytes, const std::string& what) {
  const double available = free_bytes_at(place);
  if (bytes <= available) return;
  const bool host = place == Place::host;
  const int ranks = host ? current_sharers.of_host : current_sharers.of_gpu;
  const bool is_limited = host && cgroup_free_bytes().value_or(SIZE_MAX) < available_bytes(place);
  throw EnvironmentError(fmt::format(
      "{} needs {} of {} memory, and {} is free{}{}", what, in_bytes(bytes), host ? "host" : "device",
      in_bytes(available),
      ranks > 1 ? fmt::format(" for each of the {}'s {} ranks", host ? "host" : "GPU", ranks) : "",
      is_limited ? " under the limit of this job or container; ask for more, as with Slurm's --mem" : ""));
}

}  // namespace lockstep
