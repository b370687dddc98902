#include <cstdlib>

#include <fmt/format.h>

#include <lockstep/core/cuda/device.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/core/ranks/device_link.hpp>
#include <lockstep/core/ranks/placement.hpp>
#include <lockstep/core/ranks/shares.hpp>
#include <lockstep/core/support/parallel.hpp>
#include <lockstep/run/failure.hpp>
#include <lockstep/run/ranks/team.hpp>

namespace lockstep {
namespace {

/// Ranks that hit the same error do so within moments of each other.
constexpr double seconds_to_share_an_error = 10;

}  // namespace

RankResources RankResources::claim(const World& world, std::optional<int> device) {
  const Placement placement = place_among(bindings_of(world), world.index());
  limit_cpu_threads(placement.threads);
  const int chosen =
      device.value_or(placement.on_host % std::max(static_cast<int>(visible_devices().size()), 1));
  return {chosen, {placement.host_ranks, ranks_on_gpu(world, chosen)}};
}

void Team::use_nccl() {
  const auto require = [&](const std::optional<std::string>& own) {
    if (const auto reason = first_reason(own))
      throw EnvironmentError("--halo nccl cannot be used: " + *reason);
  };
  require(why_no_nccl());
  require(try_select_device(device()));
  if (nccl_sees_a_shared_gpu(world_, device()))
    throw EnvironmentError("--halo nccl needs a GPU for each rank; ranks that share one need --halo mpi");
  world_.device_link = guarded([&] { return connect_nccl(world_, world_.neighbours()); });
}

Request Team::next_request() const {
  Request request;
  world_.await(0);
  world_.receive(0, std::as_writable_bytes(std::span(&request, 1)));
  return request;
}

// A problem with the machine affects only this rank, so it does not wait for the others to fail too.
void Team::end_all_unless_shared(const std::exception_ptr& error) const {
  const Failure failure = failure_of(error);
  if (failure.status != bad_environment && world_.all_arrive_within(seconds_to_share_an_error)) return;
  report_fatal_(fmt::format("rank {}: {}", world_.index(), failure.message));
  world_.abort(failure.status);
}

void Team::require_same_job(const std::vector<NamedCase>& cases) const {
  std::string job = fmt::format("{} {}", job_.out.string(), job_.if_exists == IfExists::resume);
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

std::optional<std::string> Team::lack_of_memory(const StrategyKind& kind, const Workload& share) const {
  std::optional<std::string> own;
  try {
    const MemoryShare part(resources_.sharers);
    require_memory(kind, share);
  } catch (const EnvironmentError& error) {
    own = error.what();
  }
  return first_reason(own);
}

Fields Team::state_of(Run& share) const {
  if (job_.has_reference_run) return gather(world_, share.state());
  const std::vector<std::string> hashes = world_.texts_from_all(state_hash(share.state()));
  Field field{"the state's hash", hashes[0].size(), false, {}, "digit"};
  for (const std::string& hash : hashes)
    field.rows.push_back({fmt::format("rank {}", field.rows.size()), {hash.begin(), hash.end()}});
  return {field};
}

}  // namespace lockstep
