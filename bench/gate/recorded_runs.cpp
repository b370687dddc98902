#include <algorithm>

#include <fmt/format.h>

#include <lockstep/bench/gate/checksums.hpp>
#include <lockstep/bench/gate/recorded_runs.hpp>
#include <lockstep/core/support/text.hpp>

namespace lockstep {
namespace {

using record::Checksums;
using record::RecordedRun;

// Each run was timed once, at its own time. The GPU repeats itself closely, but the host's cores differ in
// speed by a third.
constexpr double host_margin = 0.45;

constexpr const char* unless_noisy =
    ". If two recordings of base differ too, as with atomics, pass --set recording.tolerance=T";

std::string lengths_of(const RecordedPair& pair) {
  return fmt::format("base took {} and head {}", counted(pair.base.steps, "step"),
                     with_commas(pair.head.steps));
}

class RunComparison {
 public:
  RunComparison(const RecordedPair& pair, const GateOptions& options) : pair_(pair), options_(options) {}

  [[nodiscard]] Change results() const {
    if (base_.exit_status != head_.exit_status)
      return with_fault(
          "results", "exit status",
          fmt::format("head exited with status {}, and base with {}", head_.exit_status, base_.exit_status));
    if (pair_.has_tolerance) return open("results", "checksums cannot be compared within a tolerance");
    const ChecksumComparison comparison(base_, head_);
    const bool is_whole = !why_cut_short(), is_equally_long = base_.steps == head_.steps;
    const ChecksumFindings end = is_whole ? comparison.at_end() : ChecksumFindings();
    const bool ends_alike = is_whole && end.difference.empty() && end.doubt.empty() && end.has_changing_match;
    // Otherwise the two may have been at other points of their work after the same number of steps.
    const bool are_in_step = base_.step_start == head_.step_start && !base_.has_several_threads &&
                             !head_.has_several_threads && (is_equally_long || !ends_alike);
    const ChecksumFindings steps = are_in_step ? comparison.after_steps() : ChecksumFindings();
    if (!steps.difference.empty()) return with_fault("results", "hash", steps.difference + unless_noisy);
    if (!is_whole) return open("results", why_cut_short().value());
    if (!ends_alike && !is_equally_long) return open("results", lengths_of(pair_));
    if (!end.difference.empty()) return with_fault("results", "hash", end.difference + unless_noisy);
    if (!ends_alike)
      return open("results",
                  !end.doubt.empty() ? end.doubt : "no array that the steps change was left at the end");
    for (const RecordedRun* run : {&base_, &head_}) {
      if (!run->left_out.empty()) return open("results", *run->left_out.begin());
    }
    return row("results", Verdict::identical, fmt::format("to the end of {}", counted(base_.steps, "step")));
  }

  [[nodiscard]] Change total(const std::string& what, std::int64_t record::Totals::*count) const {
    if (const auto reason = why_cut_short()) return open(what, *reason);
    const std::int64_t before = base_.totals.*count, after = head_.totals.*count;
    if (after > before)
      return with_fault(what, "launches",
                        fmt::format("they rose from {} to {}", with_commas(before), with_commas(after)));
    return row(what, Verdict::same,
               after == before
                   ? with_commas(after)
                   : fmt::format("they fell from {} to {}", with_commas(before), with_commas(after)));
  }

  [[nodiscard]] Change gpu_time() const {
    constexpr double stall_seconds = 0.002;
    if (const auto reason = why_cut_short()) return open("GPU time", *reason);
    if (const auto reason = why_gpus_differ()) return open("GPU time", *reason);
    const record::TimeBounds before = base_.totals.gpu_time, after = head_.totals.gpu_time;
    // With short kernels the bounds lie far apart, by about the host's time for the launches. Another speed
    // of the host, or a stall, moves them in opposite directions, whereas more work raises both.
    const auto exceeds = [&](const record::TimeBounds& one, const record::TimeBounds& other) {
      return std::min(one.least - other.least, one.most - other.most) >
             other.most * least_margin() + stall_seconds;
    };
    // Such kernels also wait for each other, for pages or for other ranks.
    const auto is_noisy = [](const RecordedRun& run) {
      return run.window.has_several_streams || run.window.has_shared_memory || !run.window.obstacles.empty();
    };
    const bool is_slower =
        exceeds(after, before) && ((!is_noisy(base_) && !is_noisy(head_)) ||
                                   loop_seconds(head_) > loop_seconds(base_) * (1 + options_.threshold));
    const auto text = [](const record::TimeBounds& time) {
      return fmt::format("{} to {} ms", figure(1e3 * time.least), figure(1e3 * time.most));
    };
    Change change = row("GPU time",
                        is_slower                ? Verdict::slower
                        : exceeds(before, after) ? Verdict::faster
                                                 : Verdict::same,
                        fmt::format("{} in base, and {} in head", text(before), text(after)));
    if (is_slower) change.faults.push_back("all its kernels together took " + change.notes[0]);
    if (is_slower || !ends_later()) return change;
    change.verdict = Verdict::slower;
    change.faults.push_back(fmt::format(
        "after its last step began, head waited {} ms for the GPU, and base {} ms",
        figure(1e3 * head_.totals.last_waits_seconds), figure(1e3 * base_.totals.last_waits_seconds)));
    return change;
  }

  /// The margin grows with the share of the step that may depend on the host.
  [[nodiscard]] Change own_time() const {
    constexpr double launch_seconds = 4e-6, share_for_doubt = 0.75, stall_seconds = 0.02;
    const double before = base_.step_seconds, after = head_.step_seconds;
    if (const auto reason = why_steps_differ(pair_)) return open("own time", *reason);
    if (const auto reason = why_gpus_differ()) return open("own time", *reason);
    if (before == 0 || after == 0) return open("own time", "the loop was too short to time");
    const auto steps = static_cast<double>(std::max<std::int64_t>(base_.steps, 1));
    const double busy =
        base_.host_seconds + launch_seconds * static_cast<double>(base_.totals.launches) / steps;
    const double margin =
        least_margin() + host_margin * std::min(std::max(before - pair_.gpu_seconds, busy) / before, 1.0);
    const double growth = after / before - 1;
    const bool is_host_to_blame =
        growth > options_.threshold &&
        head_.host_seconds > base_.host_seconds * (1 + least_margin() + host_margin) &&
        head_.host_seconds - base_.host_seconds > options_.threshold * before;
    const Verdict verdict = (growth > margin || is_host_to_blame) && (after - before) * steps > stall_seconds
                                ? Verdict::slower
                            : growth > share_for_doubt * margin ? Verdict::inconclusive
                            : before / after - 1 > margin       ? Verdict::faster
                                                                : Verdict::same;
    Change change = verdict == Verdict::inconclusive
                        ? open("own time", "one run of each cannot tell; record them again")
                        : row("own time", verdict, fmt::format("up to {:.0f}% may be noise", 100 * margin));
    std::tie(change.before, change.after) = std::pair(before, after);
    if (verdict == Verdict::slower)
      change.faults.push_back(fmt::format(
          "the program's own step is {:.0f}% slower; its time outside CUDA's calls went from {} to {} us",
          100 * growth, figure(1e6 * base_.host_seconds), figure(1e6 * head_.host_seconds)));
    return change;
  }

 private:
  [[nodiscard]] double least_margin() const { return std::max(0.1, 2 * options_.threshold); }
  /// The samples may miss one long kernel after the loop. A faster host also waits longer, but ends no later.
  [[nodiscard]] bool ends_later() const {
    constexpr double stall_seconds = 0.02;
    const auto to_end = [](const RecordedRun& run) {
      return loop_seconds(run) + run.totals.last_waits_seconds;
    };
    const double more = std::max(least_margin() * to_end(base_), stall_seconds);
    return head_.totals.last_waits_seconds > base_.totals.last_waits_seconds * (1 + host_margin) + more &&
           to_end(head_) > to_end(base_) + more;
  }
  static double loop_seconds(const RecordedRun& run) {
    return run.step_seconds * static_cast<double>(run.steps);
  }

  [[nodiscard]] std::optional<std::string> why_gpus_differ() const {
    if (base_.gpu == head_.gpu) return std::nullopt;
    return fmt::format("base ran on the {}, and head on the {}", base_.gpu, head_.gpu);
  }

  [[nodiscard]] std::optional<std::string> why_cut_short() const {
    if (base_.is_whole && head_.is_whole) return std::nullopt;
    return fmt::format("the run of {} was cut short", base_.is_whole ? "head" : "base");
  }

  [[nodiscard]] std::string name_of(const std::string& what) const { return pair_.name + "/" + what; }
  [[nodiscard]] Change row(const std::string& what, Verdict verdict, const std::string& note) const {
    return {
        .name = name_of(what), .group = pair_.name, .strategy = what, .verdict = verdict, .notes = {note}};
  }
  [[nodiscard]] Change open(const std::string& what, const std::string& reason) const {
    return unjudged(pair_.name, what, reason, options_);
  }
  [[nodiscard]] Change with_fault(const std::string& what, const std::string& kind,
                                  const std::string& text) const {
    Change change{name_of(what), pair_.name, what, Verdict::differs};
    add_fault(change, options_, kind, text);
    return change;
  }

  const RecordedPair& pair_;
  const GateOptions& options_;
  const RecordedRun& base_ = pair_.base;
  const RecordedRun& head_ = pair_.head;
};

}  // namespace

std::optional<std::string> why_steps_differ(const RecordedPair& pair) {
  if (pair.base.is_whole && pair.head.is_whole) {
    if (pair.base.steps == pair.head.steps) return std::nullopt;
    // Set-up may launch the kernel that starts a step, and so add to their number.
    const bool is_close = std::abs(pair.base.steps - pair.head.steps) <= pair.base.steps / 20;
    if (!is_close) return lengths_of(pair);
  }
  if (pair.base.step_start == pair.head.step_start) return std::nullopt;
  return fmt::format("a step starts at {} in base, and at {} in head", pair.base.step_start,
                     pair.head.step_start);
}

std::vector<Change> compare_recorded_runs(const RecordedPair& pair, const GateOptions& options) {
  const RunComparison comparison(pair, options);
  return {comparison.results(),
          comparison.total("launches", &record::Totals::launches),
          comparison.total("kernels", &record::Totals::kernels),
          comparison.total("waits", &record::Totals::waits),
          comparison.total("copied bytes", &record::Totals::copied_bytes),
          comparison.gpu_time(),
          comparison.own_time()};
}

Change unjudged(const std::string& group, const std::string& row, const std::string& reason,
                const GateOptions& options) {
  const bool is_allowed = options.allowed.contains("incomplete");
  return {.name = group + "/" + row,
          .group = group,
          .strategy = row,
          .verdict = is_allowed ? Verdict::not_compared : Verdict::inconclusive,
          .notes = {(is_allowed ? "allowed: " : "") + reason}};
}

}  // namespace lockstep
