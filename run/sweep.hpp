// Runs one case at each point of some axes, into a folder that several processes may share.
#pragma once

#include <filesystem>

#include <lockstep/core/workload.hpp>
#include <lockstep/io/axes.hpp>
#include <lockstep/run/failure.hpp>
#include <lockstep/verify/reference.hpp>

namespace lockstep {

/// Every `count`-th point, starting from the `index`-th. Both count from 1.
struct Shard {
  std::int64_t index = 1, count = 1;

  /// From "I/N". Throws `InputError` for anything else.
  static Shard parse(const std::string& text);
  [[nodiscard]] bool has(std::size_t point) const {
    return static_cast<std::int64_t>(point) % count == index - 1;
  }
};

struct Sweep {
  std::filesystem::path folder;
  std::vector<AxisPoint> points;
  std::vector<NamedCase> cases;  ///< one for each point
  Shard shard;
  /// Runs a point into its file, which it resumes if it exists.
  std::function<void(const NamedCase&, const std::filesystem::path&)> run_point;
  std::function<void(const NamedCase&, const std::string& reason)> report_failure;
  std::function<void(const std::string&)> note;
};

struct SweepCounts {
  std::int64_t ran = 0, finished_before = 0, failed = 0;
  int status = success;  ///< the worst of any point
};

/// Continues past a point that fails, and keeps the folder's index up to date.
SweepCounts run_sweep(const Registry& registry, Sweep sweep);

}  // namespace lockstep
