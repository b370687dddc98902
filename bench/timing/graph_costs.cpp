#include <cmath>

#include <lockstep/bench/timing/graph_costs.hpp>
#include <lockstep/bench/timing/statistics.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/core/support/stopwatch.hpp>

#if LOCKSTEP_CUDA
#include <lockstep/core/cuda/graph.hpp>
#include <lockstep/core/cuda/launch.hpp>
#endif

namespace lockstep {

std::optional<std::int64_t> GraphCosts::break_even() const {
  if (replay >= plain) return std::nullopt;
  return static_cast<std::int64_t>(std::ceil((build + instantiate) / (plain - replay)));
}

#if LOCKSTEP_CUDA
GraphCosts measure_graph_costs(const Segment& segment, const Segment& other) {
  constexpr int repetitions = 9;
  const int runs = std::max(1000 / static_cast<int>(segment.ops().size()), 3);
  const cuda::Stream stream;
  Counters counters;
  const auto to_completion = [&](int count, const auto& queue) {
    const Stopwatch watch;
    for (int run = 0; run < count; ++run) queue();
    stream.synchronize();
    return watch.seconds() / count;
  };

  const cuda::Graph changed(other, counters, GraphBuild::nodes, cuda::Graph::Width::full);
  std::vector<double> plain, build, instantiate, update, replay;
  for (int repetition = 0; repetition < repetitions; ++repetition) {
    plain.push_back(to_completion(runs, [&] {
      for (const Op& op : segment.ops()) cuda::launch(op, stream.get(), counters);
    }));
    Stopwatch watch;
    const cuda::Graph graph(segment, counters, GraphBuild::nodes, cuda::Graph::Width::full);
    build.push_back(watch.seconds());

    watch = {};
    cuda::UpdatableExec exec(graph, counters);
    const double made = watch.seconds();
    const auto launch = [&] { exec.launch(stream, counters); };
    const double first = to_completion(1, launch);  // which uploads the graph
    instantiate.push_back(made + std::max(first - to_completion(1, launch), 0.0));
    replay.push_back(to_completion(runs, launch));

    watch = {};
    if (!exec.update(changed, counters)) throw InputError("the two segments do not have the same form");
    update.push_back(watch.seconds());
  }
  return {median(plain), median(build), median(instantiate), median(update), median(replay)};
}
#else
GraphCosts measure_graph_costs(const Segment& /*segment*/, const Segment& /*other*/) {
  throw NotSupported("this build has no CUDA");
}
#endif

}  // namespace lockstep
