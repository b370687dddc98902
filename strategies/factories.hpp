// One function for each way to submit a plan. `registry.hpp` pairs them with grains and names.
#pragma once

#include <cstdint>
#include <memory>

#include <lockstep/core/strategy.hpp>

namespace lockstep {

using StrategyFactory = std::unique_ptr<Strategy> (*)(const Target& target, const StrategyOptions& options);

template <class Derived>
std::unique_ptr<Strategy> construct(const Target& target, const StrategyOptions& options) {
  return std::make_unique<Derived>(target, options);
}

extern const StrategyFactory make_cpu, make_cpu_parallel, make_cpu_tiled;
// These exist only in a build with CUDA.
extern const StrategyFactory make_stream, make_stream_pdl, make_multi_stream, make_captured_fusion,
    make_fused_jit;
extern const StrategyFactory make_graph, make_graph_rebuild, make_graph_update, make_graph_node_update;
extern const StrategyFactory make_graph_step, make_graph_batch, make_graph_parallel, make_graph_pdl,
    make_graph_while;
extern const StrategyFactory make_blocking, make_threaded, make_submit_join;

/// The most executables that a strategy keeps.
inline constexpr std::size_t graph_cache_capacity = 32;

}  // namespace lockstep
