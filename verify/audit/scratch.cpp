#include <algorithm>

#include <fmt/format.h>

#include <lockstep/core/error.hpp>
#include <lockstep/core/snapshot.hpp>
#include <lockstep/core/support/text.hpp>
#include <lockstep/verify/audit/audits.hpp>

namespace lockstep::audit {
namespace {

bool is_scratch(const Region& region) { return region.range.buffer->is_scratch(); }

bool names(const std::vector<Range>& ranges, const Region& region) {
  return std::ranges::any_of(ranges, [&](const Range& range) { return range.overlaps(region.range); });
}

/// One block by its number, or all.
using Choice = std::optional<std::size_t>;

/// Gives scratch other values than it was created with.
class Refilling final : public Stepper {
 public:
  /// With `only_for`, just the operations of that name see them.
  Refilling(const Subject& subject, std::optional<int> round, Choice only_in = {},
            std::optional<std::string> only_for = {})
      : Stepper(subject), round_(round), only_in_(only_in), only_for_(std::move(only_for)) {}

  std::map<std::size_t, std::string> regions;  ///< of scratch, by number
  std::vector<std::string> operations;         ///< those that name the chosen block first

 private:
  void run_plan(const Segment& plan) override {
    Regions chosen = memory().all();
    std::erase_if(chosen, [&](const Region* region) {
      return !is_scratch(*region) || region->number != only_in_.value_or(region->number);
    });
    for (const Region* region : chosen) {
      if (!regions.try_emplace(region->number, region->describe()).second || !round_ || only_for_) continue;
      for (const Range& piece : pieces_of(region->range)) refill(piece);
    }
    for (const Op& op : plan.ops()) {
      if (only_in_ && !chosen.empty() && std::ranges::count(operations, op.name) == 0)
        operations.insert(names(op.reads, *chosen[0]) ? operations.begin() : operations.end(), op.name);
      if (op.name != only_for_ || chosen.empty()) {
        run_op(op);
        continue;
      }
      const Bytes before = read<std::byte>(chosen[0]->range);
      const Bytes filled = refill(chosen[0]->range);
      run_op(op);
      replace_numbers(chosen[0]->range, filled, before);
    }
  }

  const Bytes& refill(const Range& range) {
    if (wrong_.size() != range.bytes || wrong_type_ != range.buffer->type) {
      unwritten_.assign(range.bytes, std::byte{0xff});
      wrong_ = unwritten_;
      fill(wrong_, wrong_type_ = range.buffer->type, round_.value());
    }
    return replace_numbers(range, unwritten_, wrong_);
  }

  /// Each number that is as in `these` becomes as in `those`. Returns the new contents.
  const Bytes& replace_numbers(const Range& range, const Bytes& these, const Bytes& those) {
    const ElementType& type = range.buffer->type;
    const std::size_t unit = bytes_of(type.scalar) * (type.scalar == Scalar::opaque ? type.lanes : 1);
    contents_.resize(range.bytes);
    read(range, contents_);
    const bool are_all = std::memcmp(contents_.data(), these.data(), range.bytes) == 0;
    for (std::size_t at = 0; !are_all && at + unit <= range.bytes; at += unit) {
      if (std::memcmp(&contents_[at], &these[at], unit) == 0) std::memcpy(&contents_[at], &those[at], unit);
    }
    const Bytes& result = are_all ? those : contents_;
    write(result, range);
    return result;
  }

  Bytes unwritten_, wrong_, contents_;
  ElementType wrong_type_{};
  std::optional<int> round_;
  Choice only_in_;
  std::optional<std::string> only_for_;
};

/// Before each step, puts back the first values of arrays that are written and are not in the state.
class Forgetting final : public Stepper {
 public:
  Forgetting(const Subject& subject, Choice only) : Stepper(subject), only_(only) {}

  std::map<std::size_t, std::string> regions;

 private:
  void run_plan(const Segment& plan) override {
    std::vector<Range> chosen;
    for (const Region* region : plans() == 0 ? memory().all() : Regions()) {
      const auto writer =
          std::ranges::find_if(plan.ops(), [&](const Op& op) { return names(op.writes, *region); });
      if (!region->name.empty() || is_scratch(*region) || region->range.buffer->is_internal ||
          writer == plan.ops().end() || region->number != only_.value_or(region->number))
        continue;
      regions[region->number] = fmt::format("{}, which '{}' writes,", region->describe(), writer->name);
      chosen.push_back(region->range);
    }
    wait();
    if (plans() == 0) first_ = Snapshot(chosen);
    first_.restore();
    Stepper::run_plan(plan);
  }

  Choice only_;
  Snapshot first_;
};

class ScratchSearch {
 public:
  explicit ScratchSearch(const Subject& subject) : subject_(subject) {
    Refilling plain(subject, std::nullopt);
    expected_ = plain.take_steps();
    scratch_ = plain.regions;
  }

  Report report() {
    for (int round = 0; round < filler_rounds; ++round) {
      if (!scratch_.empty() && differs<Refilling>(round)) return {{blame(round)}};
    }
    Report report{{}, counted(std::ssize(scratch_), "scratch array")};
    if (!subject_.workload.describe().is_users()) return report;
    Forgetting all(subject_, {});
    if (!first_difference(expected_, all.take_steps())) return report;
    for (const auto& [number, array] : all.regions) {
      if (differs<Forgetting>(number))
        report.findings.push_back(
            {Finding::Harm::none, Verdict::warning,
             array + " carries values from step to step, but is not in the state. It is reset and saved with "
                     "the state, but not compared; add it to the state"});
    }
    return report;
  }

 private:
  /// A difference by chance, as from atomics, is none.
  template <class Run, class... Arguments>
  bool differs(const Arguments&... arguments) {
    for (int round = 0; round < 5; ++round) {
      Reference reference(expected_, [&] { return Stepper(subject_).take_steps(); });
      const Agreement agreement = reference.judge(Run(subject_, arguments...).take_steps());
      if (round == 0 && agreement.holds()) return false;
      if (agreement.verdict != Verdict::differs) throw NotSupported("two runs in the same order differ");
    }
    return true;
  }

  Finding blame(int round) {
    const auto found = [](const std::string& reader, const std::string& array) {
      return Finding{Finding::Harm::always, Verdict::unwritten_read,
                     fmt::format("{} reads {} before anything has written it; write it first, the padding of "
                                 "a struct too, or create it with values",
                                 reader, array)};
    };
    for (const auto& [number, array] : scratch_) {
      Refilling one(subject_, round, number);
      if (!first_difference(expected_, one.take_steps())) continue;
      for (const std::string& op : one.operations) {
        if (first_difference(expected_, Refilling(subject_, round, number, op).take_steps()))
          return found("operation '" + op + "'", array);
      }
      return found("the step", array);
    }
    return found("the step", "scratch");
  }

  const Subject& subject_;
  Outcome expected_;
  std::map<std::size_t, std::string> scratch_;
};

}  // namespace

Report scratch(const Subject& subject) { return ScratchSearch(subject).report(); }

}  // namespace lockstep::audit
