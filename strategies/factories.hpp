// One function for each way to submit a plan. `registry.hpp` pairs them with grains and names.
#pragma once

#include <cstdint>
#include <memory>

#include <lockstep/core/strategy.hpp>

namespace lockstep {

std::unique_ptr<Strategy> make_cpu(const Target& target, const StrategyOptions& options);
std::unique_ptr<Strategy> make_cpu_parallel(const Target& target, const StrategyOptions& options);
std::unique_ptr<Strategy> make_cpu_tiled(const Target& target, const StrategyOptions& options);
/// Runs each segment in a random order that its edges allow, which exposes a missing edge without a GPU.
std::unique_ptr<Strategy> make_cpu_shuffled(const Target& target, std::uint64_t seed);

// These exist only in a build with CUDA.
std::unique_ptr<Strategy> make_stream(const Target& target, const StrategyOptions& options);
std::unique_ptr<Strategy> make_stream_pdl(const Target& target, const StrategyOptions& options);
std::unique_ptr<Strategy> make_multi_stream(const Target& target, const StrategyOptions& options);
std::unique_ptr<Strategy> make_graph(const Target& target, const StrategyOptions& options);
std::unique_ptr<Strategy> make_graph_rebuild(const Target& target, const StrategyOptions& options);
std::unique_ptr<Strategy> make_graph_update(const Target& target, const StrategyOptions& options);
std::unique_ptr<Strategy> make_graph_node_update(const Target& target, const StrategyOptions& options);
std::unique_ptr<Strategy> make_graph_step(const Target& target, const StrategyOptions& options);
std::unique_ptr<Strategy> make_graph_batch(const Target& target, const StrategyOptions& options);
std::unique_ptr<Strategy> make_graph_pdl(const Target& target, const StrategyOptions& options);
std::unique_ptr<Strategy> make_graph_while(const Target& target, const StrategyOptions& options);
std::unique_ptr<Strategy> make_fused_jit(const Target& target, const StrategyOptions& options);

std::unique_ptr<Strategy> make_blocking(const Target& target, const StrategyOptions& options);
std::unique_ptr<Strategy> make_threaded(const Target& target, const StrategyOptions& options);
std::unique_ptr<Strategy> make_submit_join(const Target& target, const StrategyOptions& options);

/// The most executables that a strategy keeps.
inline constexpr std::size_t graph_cache_capacity = 32;

}  // namespace lockstep
