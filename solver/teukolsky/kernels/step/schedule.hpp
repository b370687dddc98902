// The order of the phases of the fused step, and the barriers between them. It is written once, for a team:
// on a GPU that is one thread with real barriers, and on the host it is all threads of the tile in a loop.
#pragma once

#include <lockstep/solver/teukolsky/kernels/step/trio_worker.hpp>
#include <lockstep/solver/teukolsky/kernels/step/worker.hpp>

namespace lockstep::teukolsky {
/// The thread for a band whose group has `Size` modes.
template <class Variant, int Size>
using WorkerOf = std::conditional_t<Variant::traits.trios, TrioWorker<Variant>, Worker<Variant, Size>>;

/// The sizes of band that have code of their own run from 1 to this.
template <class Variant>
inline constexpr int band_sizes = Variant::traits.trios ? 1 : Variant::traits.largest;

namespace detail {

template <class Team>
LOCKSTEP_HD void fill_ghosts(Team& team, int stage) {
  team.each([&](auto& worker) { worker.fill_ghosts(stage & 1); });
  team.sync_block();
  team.each([&](auto& worker) { worker.take_ghosts(stage & 1); });
}

/// Stages write the copy of u that the stage before them read, so one barrier a stage is enough.
template <class Team>
LOCKSTEP_HD void linear_stage(Team& team, bool at_end, int step, int stage) {
  team.sync_block();
  if (at_end) fill_ghosts(team, stage);
  team.each([&](auto& worker) { worker.linear_stage(step, stage); });
}

/// The edges from the other blocks were sent half a stage before they are needed, which hides their latency.
template <class Team>
LOCKSTEP_HD void cubic_stage(Team& team, bool at_end, int step, int stage) {
  team.sync_block();
  team.each([&](auto& worker) { worker.square(); });
  team.wait_for_edges(odeint::Tableau::stages * step + stage);
  if (at_end) {
    team.sync_cluster();  // a ghost may come from points in another block
    fill_ghosts(team, stage);
  }
  team.each([&](auto& worker) { worker.begin_cubic_stage(stage); });
  team.sync_block();
  team.each([&](auto& worker) { worker.end_cubic_stage(step, stage); });
}

}  // namespace detail

template <class Variant, class Team>
LOCKSTEP_HD void run_steps(Team& team, const StepArgs& args) {
  constexpr bool cubic = Variant::traits.cubic;
  [[maybe_unused]] constexpr int unrolled_stages = Variant::traits.unrolled ? odeint::Tableau::stages : 1;
  const Tile tile = team.tile();
  const bool at_end = tile.start == 0 || tile.start + tile.width >= args.tables.points;
  if constexpr (cubic) {
    team.each([&](auto& worker) { worker.clear_nodes(); });
    team.sync_block();
    team.each([&](auto& worker) { worker.synthesize(); });
    team.wait_for_start();
  }
  team.each([&](auto& worker) { worker.publish(0); });
  for (int step = 0; step < args.steps; ++step) {
#ifdef __CUDA_ARCH__
#pragma unroll unrolled_stages
#endif
    for (int stage = 0; stage < odeint::Tableau::stages; ++stage) {
      if constexpr (cubic) {
        detail::cubic_stage(team, at_end, step, stage);
      } else {
        detail::linear_stage(team, at_end, step, stage);
      }
    }
    team.each([&](auto& worker) { worker.sample_probes(step + 1); });
  }
  team.each([&](auto& worker) { worker.store(); });
  if constexpr (cubic) {  // no block leaves while another may still write or read its memory
    team.wait_for_edges(odeint::Tableau::stages * args.steps);
    if (at_end) team.sync_cluster();
  }
}

}  // namespace lockstep::teukolsky
