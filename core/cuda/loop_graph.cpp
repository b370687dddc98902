#include <algorithm>

#include <lockstep/core/cuda/graph.hpp>
#include <lockstep/core/cuda/loop_graph.hpp>
#include <lockstep/core/cuda/nvtx.hpp>
#include <lockstep/core/cuda/steer.hpp>
#include <lockstep/core/error.hpp>

namespace lockstep::cuda {
namespace {

std::int64_t full_cycles(const Loop& loop) {
  return loop.max_passes / static_cast<std::int64_t>(loop.cycle.size());
}
std::size_t left_over(const Loop& loop) { return loop.max_passes % loop.cycle.size(); }

/// A body may not hold host, event or allocation nodes, which a call can bring in.
[[maybe_unused]] bool allowed_in_body(cudaGraphNode_t node) {
  cudaGraphNodeType type{};
  LOCKSTEP_CUDA_CHECK(cudaGraphNodeGetType(node, &type));
  if (type != cudaGraphNodeTypeGraph) {
    return type == cudaGraphNodeTypeKernel || type == cudaGraphNodeTypeMemcpy ||
           type == cudaGraphNodeTypeMemset || type == cudaGraphNodeTypeEmpty;
  }
  cudaGraph_t child = nullptr;
  LOCKSTEP_CUDA_CHECK(cudaGraphChildGraphNodeGetGraph(node, &child));
  const Nodes nodes = nodes_of(child);
  return std::all_of(nodes.begin(), nodes.end(), allowed_in_body);
}

}  // namespace

std::vector<LoopGraph::While> LoopGraph::parts_of(const Loop& loop) {
  std::vector<While> parts{{merge(loop.cycle), full_cycles(loop)}};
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
  exec_ = instantiate(graph_.get(), counters);
}

#if LOCKSTEP_CONDITIONAL_NODES
Op LoopGraph::steer(const While& part, std::int64_t cycles) const {
  const auto* keep_going =
      loop_.keep_going ? reinterpret_cast<const std::int32_t*>(loop_.keep_going->data()) : nullptr;
  return {"steer", tile_kernel(Steer{part.handle, cycles_left_.data(), keep_going, cycles}, {})};
}

cudaGraphNode_t LoopGraph::add(While& part, const Nodes& after) {
  require_capturable(part.body);
  LOCKSTEP_CUDA_CHECK(cudaGraphConditionalHandleCreate(&part.handle, graph_.get(), 0, 0));
  part.entry = add_node(graph_.get(), steer(part, part.cycles), after);
  cudaGraphNodeParams params{};
  params.type = cudaGraphNodeTypeConditional;
  params.conditional.handle = part.handle;
  params.conditional.type = cudaGraphCondTypeWhile;
  params.conditional.size = 1;
  cudaGraphNode_t node = nullptr;
  LOCKSTEP_CUDA_CHECK(compat::add_node(&node, graph_.get(), &part.entry, 1, &params));

  cudaGraph_t body = params.conditional.phGraph_out[0];
  part.nodes = add_nodes(body, part.body, part.body.edges());  // the device launches these, at any width
  Nodes last = part.nodes;                                     // those that nothing waits for
  for (std::size_t i = 0; i < part.nodes.size(); ++i) {
    if (!allowed_in_body(part.nodes[i])) {
      throw NotSupported("operation '" + part.body.ops()[i].name +
                         "' makes a host, event or allocation node, which a WHILE node cannot hold");
    }
    for (const int earlier : part.body.edges()[i]) last[earlier] = nullptr;
  }
  std::erase(last, nullptr);
  add_node(body, steer(part, Steer::count_down), last);
  return node;
}
#else
Op LoopGraph::steer(const While& /*part*/, std::int64_t /*cycles*/) const { return {}; }
cudaGraphNode_t LoopGraph::add(While& /*part*/, const Nodes& /*after*/) {
  throw NotSupported("a WHILE node needs CUDA 12.4");
}
#endif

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
  if (While& whole = parts_.front(); whole.cycles != full_cycles(loop)) {
    whole.cycles = full_cycles(loop);
    patch_node(exec_.get(), whole.entry, steer(whole, whole.cycles), counters);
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
