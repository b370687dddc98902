#include <fmt/core.h>

#include <lockstep/core/error.hpp>
#include <lockstep/core/ranks/shares.hpp>
#include <lockstep/run/ranks/team.hpp>

namespace lockstep::cli {
namespace {

/// Ranks that meet the same error do so within moments of each other.
constexpr double seconds_to_share_an_error = 10;

}  // namespace

Order Team::next_order() const {
  Order order;
  world_.await(0);
  world_.receive(0, std::as_writable_bytes(std::span(&order, 1)));
  return order;
}

// A fault of the machine is one rank's own, so that one does not wait to see.
void Team::end_all_unless_shared(const std::exception_ptr& error) const {
  const Failure failure = failure_of(error);
  if (failure.status != bad_environment && world_.all_arrive_within(seconds_to_share_an_error)) return;
  err_ << fmt::format("lockstep: rank {}: {}\n", world_.index(), failure.message) << std::flush;
  world_.abort(failure.status);
}

void Team::require_same_job(const Options& options, const std::vector<NamedCase>& cases) const {
  std::string job = fmt::format("{} {}", options.out, options.resume);
  for (const NamedCase& subject : cases) job += " " + subject.fingerprint;
  world_.require_alike(job, "case or output");
}

std::optional<std::string> Team::first_reason(const std::optional<std::string>& own) const {
  const std::vector<std::string> reasons = world_.texts_from_all(own.value_or(""));
  for (std::size_t rank = 0; rank < reasons.size(); ++rank) {
    if (!reasons[rank].empty())
      return rank == 0 ? reasons[0] : fmt::format("on rank {}, {}", rank, reasons[rank]);
  }
  return std::nullopt;
}

std::optional<std::string> Team::lack_of_memory(const Workload& share, const Target& target) const {
  std::optional<std::string> own;
  try {
    const MemoryShare part(sharers_);
    share.require_memory(target);
  } catch (const EnvironmentError& error) {
    own = error.what();
  }
  return first_reason(own);
}

Fields Team::state_of(Run& share) const {
  if (has_reference_run_) return gather(world_, share.state());
  const std::vector<std::string> hashes = world_.texts_from_all(state_hash(share.state()));
  Field field{"the state's hash", hashes[0].size(), false, {}, "digit"};
  for (const std::string& hash : hashes)
    field.rows.push_back({fmt::format("rank {}", field.rows.size()), {hash.begin(), hash.end()}});
  return {field};
}

}  // namespace lockstep::cli
