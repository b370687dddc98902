// The limits that Slurm, containers and systemd set through Linux's control groups.
#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>

namespace lockstep {

/// The bytes that this process can still allocate before its control group, or one above it, reaches its
/// limit; none if there is no limit. Cached files count as free, since the kernel can drop them. It reads
/// cgroup v1 and v2, from the `proc` and `sys` under `root`.
std::optional<std::size_t> cgroup_free_bytes(const std::filesystem::path& root = "/");

/// The cores that the CPU quota of those groups pays for, rounded up; none if there is no quota.
std::optional<int> cgroup_cores(const std::filesystem::path& root = "/");

}  // namespace lockstep
