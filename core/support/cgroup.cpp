#include <algorithm>
#include <cmath>
#include <fstream>
#include <map>
#include <sstream>
#include <string>
#include <vector>

#include <lockstep/core/support/cgroup.hpp>

namespace lockstep {
namespace {
namespace cgroup {

using std::filesystem::path;

enum class Version { v1, v2 };

/// Version 1 writes "no limit" as a number close to 2^63.
constexpr std::size_t unlimited = std::size_t{1} << 62U;

bool lists(const std::string& with_commas, const std::string& controller) {
  return ("," + with_commas + ",").find("," + controller + ",") != std::string::npos;
}

/// None if the file is missing or says "max".
std::optional<std::size_t> number_in(const path& file) {
  std::size_t number = 0;
  if (std::ifstream(file) >> number) return number;
  return std::nullopt;
}

/// mountinfo writes a space as \040.
std::string unescaped(std::string text) {
  for (std::size_t at = text.find('\\'); at != std::string::npos; at = text.find('\\', at + 1)) {
    const std::string digits = text.substr(at + 1, 3);
    if (digits.size() == 3 && digits.find_first_not_of("01234567") == std::string::npos)
      text.replace(at, 4, 1, static_cast<char>(std::stoi(digits, nullptr, 8)));
  }
  return text;
}

/// From the lines "ID:CONTROLLERS:GROUP". Version 2 has one hierarchy, which names no controller.
std::optional<path> own_group(const path& root, Version version, const std::string& controller) {
  std::ifstream in(root / "proc/self/cgroup");
  std::string id;
  std::string controllers;
  std::string group;
  while (std::getline(in, id, ':') && std::getline(in, controllers, ':') && std::getline(in, group)) {
    if (version == Version::v2 ? controllers.empty() : lists(controllers, controller)) return group;
  }
  return std::nullopt;
}

/// The folders of the process's group and of the ancestors that are mounted, from the top down.
std::vector<path> folders(const path& root, Version version, const std::string& controller) {
  const std::optional<path> group = own_group(root, version, controller);
  if (!group) return {};
  std::vector<path> most;
  std::ifstream in(root / "proc/self/mountinfo");
  // A line is "ID PARENT DEVICE TOP MOUNT_POINT ... - TYPE SOURCE OPTIONS".
  for (std::string line; std::getline(in, line);) {
    std::istringstream words(line);
    std::string word;
    std::string top;
    std::string mount_point;
    words >> word >> word >> word >> top >> mount_point;
    while (words && word != "-") words >> word;
    std::string type;
    std::string options;
    words >> type >> word >> options;
    if (version == Version::v2 ? type != "cgroup2" : type != "cgroup" || !lists(options, controller))
      continue;

    // A container may mount only a part of the hierarchy, and the group may lie outside it.
    const path below = group->lexically_relative(unescaped(top));
    if (below.empty() || *below.begin() == "..") continue;
    std::vector<path> chain{root / path(unescaped(mount_point)).relative_path()};
    for (const path& name : below) {
      if (name != ".") chain.push_back(chain.back() / name);
    }
    if (chain.size() > most.size()) most = chain;
  }
  return most;
}

/// What the limit of one group leaves; `unlimited` if it has none.
std::size_t free_in(const path& folder, Version version) {
  const bool v2 = version == Version::v2;
  std::size_t limit = number_in(folder / (v2 ? "memory.max" : "memory.limit_in_bytes")).value_or(unlimited);
  std::map<std::string, std::size_t> stat;
  std::ifstream in(folder / "memory.stat");
  for (std::string key; in >> key;) in >> stat[key];
  // This covers the ancestors that are not mounted, too.
  if (const auto inherited = stat.find("hierarchical_memory_limit"); inherited != stat.end())
    limit = std::min(limit, inherited->second);
  if (limit >= unlimited) return unlimited;

  const std::size_t used = number_in(folder / (v2 ? "memory.current" : "memory.usage_in_bytes")).value_or(0);
  // Not "file" or "cache": they include shared memory and tmpfs, which cannot be dropped.
  const std::size_t reclaimable = v2 ? stat["active_file"] + stat["inactive_file"] + stat["slab_reclaimable"]
                                     : stat["total_active_file"] + stat["total_inactive_file"];
  const std::size_t held = used - std::min(used, reclaimable);
  return limit - std::min(limit, held);
}

}  // namespace cgroup
}  // namespace

std::optional<std::size_t> cgroup_free_bytes(const std::filesystem::path& root) {
  std::size_t least = cgroup::unlimited;
  for (const cgroup::Version version : {cgroup::Version::v1, cgroup::Version::v2}) {
    const std::vector<std::filesystem::path> folders = cgroup::folders(root, version, "memory");
    for (const std::filesystem::path& folder : folders) {
      // In version 1, a group can be set not to count its children.
      if (folder != folders.back() && cgroup::number_in(folder / "memory.use_hierarchy") == 0U) continue;
      least = std::min(least, cgroup::free_in(folder, version));
    }
  }
  return least < cgroup::unlimited ? std::optional(least) : std::nullopt;
}

std::optional<int> cgroup_cores(const std::filesystem::path& root) {
  std::optional<int> fewest;
  for (const cgroup::Version version : {cgroup::Version::v1, cgroup::Version::v2}) {
    for (const std::filesystem::path& folder : cgroup::folders(root, version, "cpu")) {
      double quota = 0;  // "max" and -1 mean none
      double period = 0;
      if (version == cgroup::Version::v2) {
        std::ifstream(folder / "cpu.max") >> quota >> period;
      } else {
        std::ifstream(folder / "cpu.cfs_quota_us") >> quota;
        std::ifstream(folder / "cpu.cfs_period_us") >> period;
      }
      if (quota <= 0 || period <= 0) continue;
      const auto cores = static_cast<int>(std::ceil(quota / period));
      fewest = std::min(cores, fewest.value_or(cores));
    }
  }
  return fewest;
}

}  // namespace lockstep
