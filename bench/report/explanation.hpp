// What `explain` says of a step. docs/reference.md has the format of its file.
#pragma once

#include <lockstep/bench/report/table.hpp>
#include <lockstep/capture/record/recorded_run.hpp>
#include <lockstep/ptx/analysis.hpp>

namespace lockstep {

struct Explanation {
  struct Operation {
    std::string name;
    std::string kind{};  ///< "kernel", "transfer" or "host"
    std::uint64_t threads = 0;
    std::uint64_t bytes_read = 0, bytes_written = 0;  ///< each counted once; at most, unless they are known
    std::vector<int> reads{}, writes{};               ///< indices of arrays
    std::vector<int> after{};                         ///< the operations whose data it needs, or overwrites
    std::vector<int> address_arguments{};             ///< from 1: those on which its accesses depend
    std::string why_unknown{};                        ///< empty if each thread's accesses are known
  };

  struct Array {
    std::string name;
    std::uint64_t bytes = 0;
    std::string role{};
    bool gives_addresses = false;
  };

  std::string subject;
  std::string steps{};    ///< that the arrays' roles and the hazards hold for
  std::int64_t step = 1;  ///< whose operations these are
  double bandwidth = 0;   ///< of memory, in bytes per second; 0 if it is not known
  std::string bandwidth_source{};
  std::vector<Operation> operations{};
  std::vector<Array> arrays{};
  std::vector<std::string> hazards{};
  std::vector<std::string> fusion{};  ///< what `fused-jit` can do with captured launches

  void set_bandwidth(double bytes_per_second, std::string source) {
    bandwidth = bytes_per_second;
    bandwidth_source = std::move(source);
  }
  void set_bandwidth(const record::RecordedRun& run) {
    set_bandwidth(run.memory_bandwidth, "the peak of the " + run.gpu);
  }

  /// Some sentences that sum it up.
  [[nodiscard]] std::vector<std::string> summary() const;
  /// With a row for each name.
  [[nodiscard]] Table operation_table() const;
  [[nodiscard]] Table array_table() const;
  /// A sentence for each kernel whose accesses are not known.
  [[nodiscard]] std::vector<std::string> gaps() const;
  [[nodiscard]] std::string to_text() const;
  [[nodiscard]] std::string to_svg() const;
};

/// It leaves the bandwidth and fusion to the caller.
Explanation explain(std::string subject, std::string steps, const ptx::Analysis& analysis);

std::string to_json(const Explanation& explanation);
/// Nothing for JSON of another kind. Throws `InputError` for a file that is damaged.
std::optional<Explanation> parse_explanation(const std::string& json, const std::string& file);

}  // namespace lockstep
