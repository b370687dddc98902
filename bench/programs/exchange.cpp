// What one halo exchange adds to a launch: packing, the messages, and unpacking, timed to completion. Under
// mpirun the ranks stand in a ring; alone, the one rank sends to itself. Usage: lockstep-exchange >FILE.json
#include <iostream>

#include <nlohmann/json.hpp>

#include <lockstep/bench/timing/statistics.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/core/ranks/device_link.hpp>
#include <lockstep/core/ranks/exchange.hpp>
#include <lockstep/core/ranks/placement.hpp>
#include <lockstep/core/ranks/world.hpp>
#include <lockstep/core/support/build_info.hpp>
#include <lockstep/strategies/registry.hpp>

namespace {

using namespace lockstep;

constexpr int rows = 4 * 36;  // of a Teukolsky state at l_max 5
constexpr int passes = 200;   // between waits
constexpr int repetitions = 15;

struct OneRank final : Ranks {
  OneRank() : Ranks(0, 1) {}
};

Neighbours ring_of(const Ranks& ranks) {
  return {(ranks.index() + ranks.count() - 1) % ranks.count(), (ranks.index() + 1) % ranks.count()};
}

double microseconds(const Ranks& ranks, const StrategyKind& kind, int width) {
  const Slab slab{.owned = 1024, .left = width, .right = width};
  const Array<double> state(kind.target.place, rows * slab.points());
  const Loop loop{{{halo_exchange(ranks, ring_of(ranks), slab, width, {state}, slab.points())}}, passes};
  const auto strategy = kind.make();
  std::vector<double> seconds(1 + repetitions);
  for (double& one : seconds) {
    ranks.barrier();
    one = strategy->time([&] { strategy->repeat(loop); });
  }
  return 1e6 * median({seconds.begin() + 1, seconds.end()}) / passes;
}

nlohmann::ordered_json measure(Ranks& ranks) {
  const int gpu_count = std::max(static_cast<int>(visible_devices().size()), 1);
  const int device = place_among(bindings_of(ranks), ranks.index()).on_host % gpu_count;
  const Registry registry(device);
  nlohmann::ordered_json result{{"format_version", 1},
                                {"commit", build_info().commit},
                                {"card", registry.gpu() ? registry.gpu()->name : "none"},
                                {"ranks", ranks.count()},
                                {"rows", rows}};
  const auto add = [&](const char* halo, const char* strategy) {
    for (const int width : {6, 24, 96}) {
      result["exchanges"].push_back({{"halo", halo},
                                     {"strategy", strategy},
                                     {"points", width},
                                     {"us", microseconds(ranks, registry.find(strategy), width)}});
    }
  };
  add("mpi", "cpu");
  if (ranks.any(!registry.gpu())) return result;
  add("mpi", "stream");
  if (ranks.any(why_no_nccl().has_value()) || nccl_sees_a_shared_gpu(ranks, device)) return result;
  ranks.device_link = connect_nccl(ranks, ring_of(ranks));
  add("nccl", "stream");
  add("nccl", "graph-step");
  return result;
}

}  // namespace

int main() {
  std::unique_ptr<World> world;
  try {
    OneRank one;
    if (launched_ranks() > 1) world = World::join();
    Ranks& ranks = world ? static_cast<Ranks&>(*world) : one;
    const std::string text = measure(ranks).dump(1);
    if (ranks.leads()) std::cout << text << '\n';
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "lockstep-exchange: " << error.what() << '\n';
    if (world) world->abort(3);
    return 3;
  }
}
