#include <fmt/format.h>

#include <lockstep/verify/audit/pair_trial.hpp>
#include <lockstep/verify/audit/write_sets.hpp>

namespace lockstep::audit {
namespace {

Finding race(const Op& a, const Op& b, const std::string& how,
             Finding::Harm harm = Finding::Harm::if_reordered) {
  return {harm, harm == Finding::Harm::none ? "warning" : "RACE",
          fmt::format("nothing orders '{}' and '{}', but {}. {}", a.name, b.name, how,
                      a.writes.empty() && b.writes.empty()
                          ? "Make the later one wait for an event that follows the earlier one"
                          : "Name that memory in the ranges of both, or put a Barrier between them")};
}

}  // namespace

Snapshot PairTrial::after(const Op& op, const Snapshot& start) {
  put_back(blocks_, start);
  run_op(op);
  return snapshot(blocks_);
}

std::optional<Finding> PairTrial::common_write(const Op& a, const Op& b) {
  const Snapshot of_a = after(a, start_);
  const Snapshot of_b = after(b, start_);
  const Snapshot of_both = after(b, of_a);
  const Snapshot reversed = after(a, of_b);
  std::optional<Finding> found;
  for (std::size_t i = 0; i < blocks_.size(); ++i) {
    const Block& block = *blocks_[i];
    const auto changed = [&](const Snapshot& from, const Snapshot& to) {
      return WriteSets::changed(block, from[i], to[i]);
    };
    const auto common =
        (changed(start_, of_a) | changed(of_b, reversed)) & (changed(start_, of_b) | changed(of_a, of_both));
    if (common.none()) continue;
    const std::string both = fmt::format(
        "both write byte {} of {}", common.find_first() * bytes_of(block.type().scalar), block.describe());
    const bool same_values = !common.intersects(changed(of_a, of_b) | changed(of_a, of_both));
    if (same_values && block.name.empty()) {
      found = race(a, b, both + ", with the same value", Finding::Harm::none);
    } else if (has_tolerance() && are_alike(of_both[i], reversed[i],
                                            block.is_known ? block.type() : ElementType::of<float>(), true)) {
      found = race(a, b, both + ", which is right only if both use atomics", Finding::Harm::none);
    } else {
      return race(a, b, both + (has_tolerance() ? "" : " (if both use atomics there, give a tolerance)"));
    }
  }
  return found;
}

const Block* PairTrial::common_read(const Op& writer, const Op& reader) {
  const Snapshot written = after(writer, start_);
  const Snapshot alone = after(reader, start_);
  for (std::size_t i = 0; i < blocks_.size(); ++i) {
    if (written[i] == start_[i]) continue;
    Snapshot start = start_;
    start[i] = written[i];
    Snapshot result = after(reader, start);
    for (std::size_t at = 0; at < start[i].size(); ++at) {
      if (start[i][at] != start_[i][at]) result[i][at] = alone[i][at];
    }
    for (std::size_t k = 0; k < blocks_.size(); ++k) {
      if (!are_alike(alone[k], result[k], blocks_[k]->type(), has_tolerance())) return blocks_[i];
    }
  }
  return nullptr;
}

std::optional<Finding> PairTrial::try_pair(const Op& a, const Op& b, bool changes_state) {
  blocks_of(a, b);  // which may find allocations
  blocks_ = all_blocks();
  start_ = snapshot(blocks_);
  std::optional<Finding> found = common_write(a, b);
  if (changes_state && (!found || found->harm == Finding::Harm::none)) {
    found = race(a, b, "their order changes the state, through memory that no argument or range shows");
    for (const auto& [writer, reader] : {std::pair(&b, &a), std::pair(&a, &b)}) {
      if (const Block* block = common_read(*writer, *reader))
        found = race(
            a, b,
            fmt::format("'{}' reads {}, which '{}' writes", reader->name, block->describe(), writer->name));
    }
  }
  put_back(blocks_, start_);
  return found;
}

}  // namespace lockstep::audit
