#include <algorithm>

#include <lockstep/verify/reference.hpp>

namespace lockstep {

StrategyKind plain_kind(const Registry& registry, Place place) {
  StrategyKind kind = registry.find(place == Place::host ? "cpu" : "stream");
  kind.options.team_index.reset();
  return kind;
}

StrategyKind plain_kind(const Registry& registry, const Target& target) {
  StrategyKind kind = plain_kind(registry, target.place);
  kind.target = target;
  return kind;
}

StrategyKind reference_for(const Registry& registry, const Workload& workload,
                           std::optional<Place> of_a_run) {
  const Description description = workload.describe();
  if (of_a_run && (description.is_users() || !description.portable())) return plain_kind(registry, *of_a_run);
  const StrategyKind stream = plain_kind(registry, Place::device);
  const bool on_cpu = description.portable() || (refusal(stream, workload) && !workload.refusal({}));
  return on_cpu ? plain_kind(registry, Place::host) : stream;
}

Outcome Outcome::after(std::int64_t steps, const Workload& workload, const StrategyKind& kind) {
  const auto strategy = kind.make();
  const auto run = workload.start(*strategy);
  run->advance(steps);
  return of(*run);
}

std::optional<Difference> first_difference(const Outcome& expected, const Outcome& actual) {
  const auto difference = first_difference(expected.state, actual.state);
  return difference ? difference : first_difference(expected.observations, actual.observations);
}

std::string Agreement::complaint(const std::string& reference) const {
  return (verdict == Verdict::differs ? "it differs from " + reference
                                      : "two runs under " + reference + " differ") +
         " at " + difference.value().describe();
}

Agreement agreement_of(const Outcome& expected, const Outcome& actual) {
  if (auto difference = first_difference(expected, actual)) return {Verdict::differs, std::move(difference)};
  return {has_tolerance(expected.state) ? Verdict::within_tolerance : Verdict::identical};
}

const Agreement& Reference::with_itself() {
  if (with_itself_) return *with_itself_;
  Agreement& second = with_itself_.emplace(agreement_of(expected_, run_again_()));
  if (!second.holds()) second.verdict = Verdict::not_deterministic;
  return second;
}

Agreement Reference::judge(const Outcome& actual) {
  Agreement agreement = agreement_of(expected_, actual);
  // Beside a reference that is known to vary, an agreement is luck.
  if ((with_itself_ || !agreement.holds()) && !with_itself().holds()) return with_itself();
  return agreement;
}

}  // namespace lockstep
