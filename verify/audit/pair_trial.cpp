#include <fmt/format.h>

#include <lockstep/verify/audit/pair_trial.hpp>
#include <lockstep/verify/audit/write_sets.hpp>

namespace lockstep::audit {
namespace {

Finding race(const Op& a, const Op& b, const std::string& how,
             Finding::Harm harm = Finding::Harm::if_reordered) {
  return {harm, harm == Finding::Harm::none ? Verdict::warning : Verdict::race,
          fmt::format("nothing orders '{}' and '{}', but {}. {}", a.name, b.name, how,
                      a.writes.empty() && b.writes.empty()
                          ? "Make the later one wait for an event that follows the earlier one"
                          : "Name that memory in the ranges of both, or put a Barrier between them")};
}

}  // namespace

Contents PairTrial::after(const Op& op, const Contents& start) {
  put_back(regions_, start);
  run_op(op);
  return contents_of(regions_);
}

std::optional<Finding> PairTrial::common_write(const Op& a, const Op& b) {
  const Contents of_a = after(a, start_);
  const Contents of_b = after(b, start_);
  const Contents of_both = after(b, of_a);
  const Contents reversed = after(a, of_b);
  std::optional<Finding> found;
  for (std::size_t i = 0; i < regions_.size(); ++i) {
    const Region& region = *regions_[i];
    const auto changed = [&](const Contents& from, const Contents& to) {
      return WriteSets::changed(region, from[i], to[i]);
    };
    const auto common =
        (changed(start_, of_a) | changed(of_b, reversed)) & (changed(start_, of_b) | changed(of_a, of_both));
    if (common.none()) continue;
    const std::string both = fmt::format(
        "both write byte {} of {}", common.find_first() * bytes_of(region.type().scalar), region.describe());
    const bool same_values = !common.intersects(changed(of_a, of_b) | changed(of_a, of_both));
    if (same_values && (region.name.empty() || subject().knows_accesses)) {
      found = race(a, b, both + ", with the same value", Finding::Harm::none);
    } else if (has_tolerance(region) &&
               are_alike(of_both[i], reversed[i], region.is_known ? region.type() : ElementType::of<float>(),
                         true)) {
      found = race(a, b, both + ", which is right only if both use atomics", Finding::Harm::none);
    } else {
      return race(a, b,
                  both + (has_tolerance(region) ? "" : " (if both use atomics there, give a tolerance)"));
    }
  }
  return found;
}

const Region* PairTrial::common_read(const Op& writer, const Op& reader) {
  const Contents written = after(writer, start_);
  const Contents alone = after(reader, start_);
  for (std::size_t i = 0; i < regions_.size(); ++i) {
    if (written[i] == start_[i]) continue;
    Contents start = start_;
    start[i] = written[i];
    Contents result = after(reader, start);
    for (std::size_t at = 0; at < start[i].size(); ++at) {
      if (start[i][at] != start_[i][at]) result[i][at] = alone[i][at];
    }
    for (std::size_t k = 0; k < regions_.size(); ++k) {
      if (!are_alike(alone[k], result[k], regions_[k]->type(), has_tolerance(*regions_[k])))
        return regions_[i];
    }
  }
  return nullptr;
}

std::optional<Finding> PairTrial::try_pair(const Op& a, const Op& b, bool changes_state) {
  memory().reached_by({&a, &b});  // which may find allocations
  regions_ = memory().all();
  start_ = contents_of(regions_);
  std::optional<Finding> found = common_write(a, b);
  if (changes_state && (!found || found->harm == Finding::Harm::none)) {
    found = race(a, b, "their order changes the state, through memory that no argument or range shows");
    for (const auto& [writer, reader] : {std::pair(&b, &a), std::pair(&a, &b)}) {
      if (const Region* region = common_read(*writer, *reader))
        found = race(
            a, b,
            fmt::format("'{}' reads {}, which '{}' writes", reader->name, region->describe(), writer->name));
    }
  }
  put_back(regions_, start_);
  return found;
}

}  // namespace lockstep::audit
