#include <algorithm>

#include <fmt/format.h>

#include <lockstep/core/support/text.hpp>
#include <lockstep/verify/audit/audits.hpp>
#include <lockstep/verify/audit/orders.hpp>
#include <lockstep/verify/audit/shadowed_stepper.hpp>

namespace lockstep::audit {
namespace {

/// Notes what each operation writes in a plain run.
class Recording final : public ShadowedStepper {
 public:
  using ShadowedStepper::ShadowedStepper;
  std::vector<std::size_t> hashes;

 private:
  void run_plan(const Segment& plan) override {
    if (plan.has_explicit_edges()) return Stepper::run_plan(plan);
    for (const Op& op : plan.ops()) {
      run_op(op);
      hashes.push_back(hash_at(addresses_of(op.writes)));
    }
  }
};

/// Runs each operation with poison in all that it does not declare and that those unordered with it write.
/// Other memory cannot race and is left alone, so a correct solver never meets a wrong index or pointer.
class Poisoning final : public ShadowedStepper {
 public:
  /// Unless it is `thorough`, it may notice a stray write some operations later, and allows no workspace.
  Poisoning(const Subject& subject, const std::vector<std::size_t>& expected, bool thorough)
      : ShadowedStepper(subject), expected_(expected), thorough_(thorough) {}

  std::vector<Finding> findings;
  std::size_t operations = 0;
  std::optional<Op> running;
  /// By operation: what it has written of the arrays that are in no range. That is allowed while no unordered
  /// operation touches it.
  std::map<int, Addresses> workspaces;

 private:
  void run_plan(const Segment& plan) override {
    if (plan.has_explicit_edges()) return Stepper::run_plan(plan);
    // The mild poison comes first, so that what it finds is spared the harsh one, which might crash.
    begin_plan(plans() % 2 == 0 ? Poison::mild : Poison::harsh);
    const Precedence precedence(plan.edges());
    std::vector<Addresses> written;
    for (const Op& op : plan.ops()) written.push_back(addresses_of(op.writes));
    Addresses named;
    for (const Op& op : plan.ops()) named += addresses_of(op.reads) + addresses_of(op.writes);
    for (int index = 0; index < std::ssize(plan.ops()); ++index) {
      const Op& op = running.emplace(plan.ops()[index]);
      const Addresses& writes = written[index];
      Addresses undeclared;
      for (int other = 0; other < std::ssize(written); ++other) {
        if (!precedence.are_ordered(index, other)) undeclared += written[other] + workspace_of(other);
      }
      undeclared = undeclared - writes - addresses_of(op.reads) - spared_[op.name];
      attempt(op, writes, undeclared);
      if (operations >= expected_.size() || hash_at(writes) != expected_[operations]) {
        undo(writes);
        note_workspace(op, index, named);
        require_all_as_shown();
        look_into(plan, precedence, index, undeclared);
        attempt(op, writes, {});
      }
      accept(writes);
      note_workspace(op, index, named);
      if (thorough_) require_all_as_shown();
      ++operations;
    }
    show({});
    require_all_as_shown();
  }

  [[nodiscard]] Addresses workspace_of(int index) const {
    return workspaces.contains(index) ? workspaces.at(index) : Addresses();
  }

  /// A fused kernel may run an index more than once, so an operation with a footprint may have none.
  void note_workspace(const Op& op, int index, const Addresses& named) {
    if (!thorough_ ||
        std::ranges::any_of(op.writes, [](const Range& one) { return one.footprint != nullptr; }))
      return;
    if (const Addresses some = accept_private_writes(named); !some.empty()) workspaces[index] += some;
  }

  /// Finds which poison has changed the result, if any has.
  void look_into(const Segment& plan, const Precedence& precedence, int index, const Addresses& undeclared) {
    const Op& op = plan.ops()[index];
    const Addresses writes = addresses_of(op.writes);
    const auto result_with = [&](const Addresses& poisoned) {
      attempt(op, writes, poisoned);
      Contents result = contents_at(writes);
      undo(writes);
      return result;
    };
    const Contents right = result_with({});
    // Atomics give other results by chance, but not each time that there is poison and at no other.
    const auto depends_on = [&](const Addresses& some) {
      for (int round = 0; round < 8; ++round) {
        if (some.empty() || alike(writes, right, result_with(some)) || !alike(writes, right, result_with({})))
          return false;
      }
      return true;
    };
    if (!depends_on(undeclared)) return;

    const std::size_t known = findings.size();
    for (int writer = 0; writer < std::ssize(plan.ops()); ++writer) {
      if (precedence.are_ordered(index, writer)) continue;
      std::vector<Addresses> arrays{workspace_of(writer)};
      for (const Range& range : plan.ops()[writer].writes) arrays.push_back(addresses_of({range}));
      for (const Addresses& array : arrays) {
        const Addresses some = (array & undeclared) - spared_[op.name];
        if (!depends_on(some)) continue;
        spared_[op.name] += some;
        findings.push_back(
            {Finding::Harm::if_reordered, Verdict::undeclared_read,
             fmt::format("operation '{}' reads {}, which '{}' writes, and does not declare it, so the two "
                         "race; add the array to its reads",
                         op.name, memory().between(boost::icl::first(some), UINTPTR_MAX).at(0)->describe(),
                         plan.ops()[writer].name)});
      }
    }
    if (findings.size() == known)
      findings.push_back({Finding::Harm::if_reordered, Verdict::undeclared_read,
                          fmt::format("operation '{}' reads what several others write, and does not declare "
                                      "it; add those arrays to its reads",
                                      op.name)});
  }

  const std::vector<std::size_t>& expected_;
  bool thorough_;
  std::map<std::string, Addresses> spared_;  ///< by operation: what it has been found to read
};

std::string describe(const StrayWrite& stray, const Op& op) {
  const auto names_it = [&](const std::vector<Range>& ranges) {
    return std::ranges::any_of(ranges,
                               [&](const Range& range) { return range.overlaps(stray.region.range); });
  };
  return fmt::format("operation '{}' wrote {} {}, {}; {}", op.name,
                     stray.byte ? fmt::format("byte {} of", *stray.byte) : "beyond an end of",
                     stray.region.describe(),
                     names_it(op.writes)  ? "outside the ranges that it writes"
                     : names_it(op.reads) ? "which it only reads"
                                          : "which it does not name",
                     stray.byte ? "add that to its writes, or mend its index" : "mend its index");
}

}  // namespace

Report ranges(const Subject& subject) {
  std::vector<std::size_t> expected;
  {
    Recording recording(subject);
    recording.run_steps();
    expected = std::move(recording.hashes);
  }
  for (const bool thorough : {false, true}) {
    Poisoning poisoning(subject, expected, thorough);
    try {
      poisoning.run_steps();
    } catch (const StrayWrite& stray) {
      const auto harm = stray.byte ? Finding::Harm::if_reordered : Finding::Harm::always;
      if (thorough) return {{{harm, Verdict::stray_write, describe(stray, poisoning.running.value())}}};
      continue;
    }
    if (!thorough || !poisoning.workspaces.empty())
      return {std::move(poisoning.findings), counted(std::ssize(expected), "operation")};
  }
  return {{{Finding::Harm::always, Verdict::stray_write,
            "memory changed outside the declared ranges in one run, and not in the next; look for work that "
            "is not on the given stream"}}};
}

}  // namespace lockstep::audit
