#include <algorithm>
#include <utility>

#include <lockstep/core/cuda/nvtx.hpp>
#include <lockstep/strategies/loops/conditional.hpp>
#include <lockstep/strategies/loops/loop_graph.hpp>
#include <lockstep/strategies/loops/steer.hpp>

namespace lockstep::cuda {
namespace {

/// A turn of a WHILE node costs as much as a few short kernels, so a small body is repeated within it.
std::int64_t unrolling(const Loop& loop) {
  std::int64_t nodes = 1;
  for (const Plan& plan : loop.cycle) {
    for (const Segment& segment : plan) nodes += std::ssize(segment.ops());
  }
  return loop.keep_going ? 1 : std::clamp<std::int64_t>(64 / nodes, 1, 16);
}

/// Of each WHILE node but that for the passes left over.
std::vector<std::int64_t> turns_of(const Loop& loop) {
  const std::int64_t cycles = loop.max_passes / std::ssize(loop.cycle);
  const std::int64_t each = unrolling(loop);
  return each == 1 ? std::vector{cycles} : std::vector{cycles / each, cycles % each};
}

std::size_t left_over(const Loop& loop) { return loop.max_passes % loop.cycle.size(); }

}  // namespace

std::vector<LoopGraph::While> LoopGraph::parts_of(const Loop& loop) {
  std::vector<Plan> unrolled;
  for (std::int64_t i = 0; i < unrolling(loop); ++i)
    unrolled.insert(unrolled.end(), loop.cycle.begin(), loop.cycle.end());
  std::vector<While> parts;
  for (const std::int64_t turns : turns_of(loop))
    parts.push_back({merge(parts.empty() ? unrolled : loop.cycle), turns});
  if (left_over(loop) != 0) parts.push_back({merge(std::span(loop.cycle).first(left_over(loop))), 1});
  return parts;
}

LoopGraph::LoopGraph(const Loop& loop, Counters& counters)
    : loop_(loop), cycles_left_(Place::device, 1), parts_(parts_of(loop)), graph_(empty_graph()) {
  {
    const NvtxRange range("graph build");
    Nodes after;
    for (While& part : parts_) after = Nodes{add(part, after)};
    ++counters.graphs_built;
  }
  exec_ = instantiate_loop(graph_.get(), counters);
}

Op LoopGraph::steer(const While& part, std::int64_t cycles) const {
  const auto* keep_going =
      loop_.keep_going ? reinterpret_cast<const std::int32_t*>(loop_.keep_going->data()) : nullptr;
  return {"steer", tile_kernel(Steer{part.handle, cycles_left_.data(), keep_going, cycles}, {})};
}

cudaGraphNode_t LoopGraph::add(While& part, const Nodes& after) {
  part.handle = new_condition(graph_.get());
  part.entry = add_node(graph_.get(), steer(part, part.cycles), after);
  Conditional loop(graph_.get(), {part.entry}, part.handle, Conditional::Runs::repeatedly);
  loop.fill(part.body, steer(part, Steer::count_down));
  part.nodes = loop.nodes;
  return loop.node;
}

bool LoopGraph::try_patch(const Loop& loop, Counters& counters) {
  const auto same_buffers = [](const Plan& a, const Plan& b) {
    return std::equal(a.begin(), a.end(), b.begin(), b.end(), std::mem_fn(&Segment::same_buffers));
  };
  if (loop.keep_going != loop_.keep_going || left_over(loop) != left_over(loop_) ||
      !std::equal(loop.cycle.begin(), loop.cycle.end(), loop_.cycle.begin(), loop_.cycle.end(),
                  same_buffers)) {
    return false;
  }
  const std::int64_t patched_before = counters.nodes_patched;
  if (loop.cycle != loop_.cycle) {
    const std::vector<While> wanted = parts_of(loop);
    for (std::size_t i = 0; i < parts_.size(); ++i) {
      patch_nodes(exec_.get(), parts_[i].nodes, parts_[i].body, wanted[i].body, counters);
      parts_[i].body = wanted[i].body;
    }
  }
  auto part = parts_.begin();
  for (const std::int64_t turns : turns_of(loop)) {
    if (std::exchange(part->cycles, turns) != turns)
      patch_node(exec_.get(), part->entry, steer(*part, turns), counters);
    ++part;
  }
  ++(counters.nodes_patched == patched_before ? counters.cache_hits : counters.updates_accepted);
  loop_ = loop;
  return true;
}

void LoopGraph::launch(const Stream& stream, Counters& counters) const {
  LOCKSTEP_CUDA_CHECK(cudaGraphLaunch(exec_.get(), stream.get()));
  ++counters.graph_launches;
}

}  // namespace lockstep::cuda
