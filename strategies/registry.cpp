#include <algorithm>
#include <cstdlib>

#include <fmt/format.h>

#include <lockstep/core/error.hpp>
#include <lockstep/core/support/host.hpp>
#include <lockstep/core/support/parallel.hpp>
#include <lockstep/core/support/text.hpp>
#include <lockstep/fusion/assembler.hpp>
#include <lockstep/fusion/gpu_code.hpp>
#include <lockstep/strategies/factories.hpp>
#include <lockstep/strategies/registry.hpp>

#if LOCKSTEP_CUDA
#define WITH_CUDA(factory) factory
#else
#define WITH_CUDA(factory) nullptr
#endif

namespace lockstep {

Registry::Registry(int device, const StrategyOptions& options) : why_no_gpu_(try_select_device(device)) {
  Processor processor{.units = 40};  // without a GPU, `graph` plans for a T4
  if (!why_no_gpu_) {
    gpu_ = current_device();
    processor = {gpu_->multiprocessors, gpu_->shared_bytes, 0, gpu_->l2_bytes};
  }
  const Processor cores{.units = cpu_threads(), .vector_lanes = cpu_lanes()};
  const auto on_gpu = [&](const char* name, const char* summary, Grain grain, auto factory) {
    return StrategyKind{name, summary, {grain, Place::device, processor}, factory, options, why_no_gpu_};
  };
  const auto capturing = [&](const char* name, const char* summary, auto factory, UserCode user_code) {
    StrategyKind kind = on_gpu(name, summary, Grain::fine, factory);
    kind.target.user_code = user_code;
    return kind;
  };
  const auto in_graphs = [&](const char* name, const char* summary, auto factory,
                             UserCode user_code = UserCode::replayed) {
    StrategyKind kind = capturing(name, summary, factory, user_code);
    kind.makes_graphs = true;
    kind.target.keeps_graphs = user_code == UserCode::replayed;
    return kind;
  };
  const auto on_pools = [&](const char* name, const char* summary, auto factory) {
    StrategyKind kind = on_gpu(name, summary, Grain::fine, factory);
    kind.only_calls = true;
    return kind;
  };
  StrategyKind pdl = capturing("stream-pdl", "Launches that overlap the kernel ahead",
                               WITH_CUDA(make_stream_pdl), UserCode::replayed);
  if (gpu_ && gpu_->code_capability < 90)
    pdl.unavailable = "it needs a GPU and a build for compute capability 9.0 or later";
  StrategyKind loop = in_graphs("graph-while", "The whole loop in one graph; the device decides when to stop",
                                WITH_CUDA(make_graph_while));
  loop.target.loops_on_device = true;
  if (gpu_ && std::min(driver_version(), toolkit_version()) < 12040)
    loop.unavailable = "it needs a toolkit and a driver of CUDA 12.4 or later";
  StrategyKind graph_pdl = in_graphs("graph-pdl", "Several steps in one graph, with programmatic edges",
                                     WITH_CUDA(make_graph_pdl));
  graph_pdl.unavailable = pdl.unavailable ? pdl.unavailable : loop.unavailable;
  StrategyKind batch = in_graphs("graph-batch", "Several steps in one graph", WITH_CUDA(make_graph_batch));
  for (StrategyKind* kind : {&loop, &batch, &graph_pdl}) kind->target.batches = true;
  StrategyKind parallel =
      in_graphs("graph-parallel", "A graph with only the edges that the kernels' code needs",
                WITH_CUDA(make_graph_parallel));
  parallel.target.keeps_graphs = false;
  parallel.target.derives_edges = true;

  StrategyKind jit =
      on_gpu("fused-jit", "The step's kernels, fused at run time", Grain::fine, WITH_CUDA(make_fused_jit));
  jit.target.fuses = true;
  if (std::getenv("LOCKSTEP_TRY_EVERY_FUSION") != nullptr) jit.options.tries_every_fusion = true;
  if (gpu_) {
    jit.unavailable = fusion::why_no_compiler();
    jit.compile_ahead =
        [gpu = fusion::Gpu{gpu_->compute_capability, processor.shared_bytes}](const Plan& plan) {
          fusion::program_for_gpu(merge({&plan, 1}), gpu);
        };
  }
  kinds_ = {
      {"cpu", "The plan in order on one thread; the reference", {}, make_cpu, options},
      {"cpu-tiled",
       "The schedule of fused-jit, on all cores",
       {.processor = {.units = cpu_threads()}, .fuses = true},
       make_cpu_tiled,
       options},
      {"cpu-fused",
       "Whole steps in cache-sized tiles, on all cores, with vector instructions",
       {Grain::fused_step, Place::host, cores},
       make_cpu_parallel,
       options},
      on_gpu("stream", "Plain launches on one stream", Grain::fine, WITH_CUDA(make_stream)),
      capturing("stream-replay", "The nodes of a captured step, launched one by one without its host code",
                WITH_CUDA(make_stream), UserCode::relaunched),
      pdl,
      capturing("multi-stream", "Independent operations on several streams", WITH_CUDA(make_multi_stream),
                UserCode::replayed),
      in_graphs("graph-rebuild", "A new graph for each right-hand side", WITH_CUDA(make_graph_rebuild),
                UserCode::recaptured),
      in_graphs("graph", "A cached graph for each right-hand side", WITH_CUDA(make_graph)),
      in_graphs("graph-update", "One executable, updated from each new graph", WITH_CUDA(make_graph_update),
                UserCode::recaptured),
      in_graphs("graph-node-update", "One executable, whose changed nodes are patched",
                WITH_CUDA(make_graph_node_update), UserCode::recaptured),
      in_graphs("graph-step", "A cached graph for each whole step", WITH_CUDA(make_graph_step)),
      parallel,
      batch,
      graph_pdl,
      loop,
      jit,
      on_pools("blocking", "Independent calls, one after another", WITH_CUDA(make_blocking)),
      on_pools("threaded", "Independent calls from several threads", WITH_CUDA(make_threaded)),
      on_pools("submit-join", "Independent calls from one thread, the costliest first, then a join",
               WITH_CUDA(make_submit_join)),
      on_gpu("fused", "One kernel for each right-hand side", Grain::fused, WITH_CUDA(make_stream)),
      on_gpu("fused-step", "One kernel for one or more whole steps", Grain::fused_step,
             WITH_CUDA(make_stream)),
  };
}

const StrategyKind& Registry::find(const std::string& name) const {
  std::vector<std::string> names;
  for (const StrategyKind& kind : kinds_) {
    if (kind.name == name) return kind;
    names.push_back(kind.name);
  }
  throw InputError(fmt::format("unknown strategy '{}'; {}", name, suggest(name, names)));
}

std::vector<std::string> Registry::select(const std::vector<std::string>& asked) const {
  std::vector<std::string> names;
  const auto add = [&](const std::string& name) {
    if (std::find(names.begin(), names.end(), name) == names.end()) names.push_back(name);
  };
  for (const std::string& name : asked) {
    if (name != "gpu") {
      add(name == auto_name ? name : find(name).name);
      continue;
    }
    for (const StrategyKind& kind : kinds_) {
      if (kind.target.place == Place::device) add(kind.name);
    }
  }
  if (asked.empty()) {
    for (const StrategyKind& kind : kinds_) add(kind.name);
  }
  return names;
}

std::string Registry::processor_name(Place place) const {
  return place == Place::device && gpu_ ? gpu_->name : cpu_name();
}

}  // namespace lockstep
