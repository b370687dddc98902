// How the ranks of a launcher become a team: their cards, their cores and their link.
#include <algorithm>
#include <cstdlib>

#include <fmt/core.h>

#include <lockstep/cli/progress.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/core/ranks/device_link.hpp>
#include <lockstep/core/ranks/placement.hpp>
#include <lockstep/core/support/host.hpp>
#include <lockstep/run/ranks/team.hpp>

namespace lockstep::cli {
namespace {

void require_options_for_ranks(const Options& options) {
  if (options.all_devices)
    throw InputError("--device all takes each card in turn; several ranks take one each, without the option");
  if (std::count(options.caches.begin(), options.caches.end(), "cold") > 0)
    throw InputError("--cache cold needs one process: it cannot clear the caches of other ranks");
}

/// Every rank throws, or none.
void require_nccl(const Team& team, int device) {
  const auto require = [&](const std::optional<std::string>& own) {
    if (const auto reason = team.first_reason(own))
      throw EnvironmentError("--halo nccl cannot be used: " + *reason);
  };
  require(why_no_nccl());
  require(try_select_device(device));
  if (nccl_sees_a_shared_gpu(team.world(), device))
    throw EnvironmentError("--halo nccl needs a card for each rank; ranks that share one need --halo mpi");
}

struct Seat {
  int device;
  int host_ranks;
};

/// Sets this rank's threads, and chooses its card. It is collective.
Seat take_seat(const World& world, const Options& options) {
  const Placement placement = place_among(bindings_of(world), world.index());
  if (std::getenv("OMP_NUM_THREADS") == nullptr) set_cpu_threads(placement.threads);
  const int cards = std::max(static_cast<int>(visible_devices().size()), 1);
  return {options.device.value_or(placement.on_host % cards), placement.host_ranks};
}

}  // namespace

// Ending MPI waits for all ranks. So a point that fails on one does not make the launcher kill the rest.
int sweep_on_ranks(const Invocation& call) {
  const std::unique_ptr<World> world = World::join();
  Options options = call.options;
  options.shard = fmt::format("{}/{}", world->index() + 1, world->count());
  if (const int device = take_seat(*world, options).device; device > 0) options.device = device;
  const int status = sweep_command({options, call.out, call.err, call.program});
  call.out.flush();
  return status;
}

int run_on_ranks(const Invocation& call, Command command) {
  const std::unique_ptr<World> world = World::join();
  const auto [device, host_ranks] = take_seat(*world, call.options);
  const Sharers sharers{host_ranks, ranks_on_gpu(*world, device)};
  const Team team(*world, call.err, device, sharers, command != run_command);
  const Invocation member{call.options, call.out, call.err, call.program, &team};

  int status = success;
  bool followed = false;
  try {
    require_options_for_ranks(call.options);
    if (call.options.halo == "nccl") {
      require_nccl(team, device);
      world->device_link = team.guarded([&] { return connect_nccl(*world, world->neighbours()); });
    }
    if (!world->leads()) {
      std::optional<StopSignals> signals;  // a run stops when any rank is asked to
      if (command == run_command) signals.emplace();
      return follow(member);
    }
    followed = true;
    status = command(member);
  } catch (...) {
    const Failure failure = failure_of(std::current_exception());
    if (world->leads()) call.err << "lockstep: " + failure.message + "\n";
    status = failure.status;
  }
  // A launcher kills the rest when one rank exits with an error, so all is printed first.
  call.out.flush();
  call.err.flush();
  if (followed) team.give({.verb = Order::Verb::exit, .number = status}, [] {});
  return status;
}

}  // namespace lockstep::cli
