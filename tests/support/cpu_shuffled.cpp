#include <algorithm>
#include <numeric>
#include <random>

#include <lockstep/strategies/host_strategy.hpp>
#include <lockstep/tests/support/support.hpp>

namespace lockstep::test {
namespace {

class CpuShuffled final : public HostStrategy {
 public:
  CpuShuffled(const Target& target, std::uint64_t seed) : HostStrategy(target, {}), random_(seed) {}

 private:
  /// Asks for the operations in a random order; each first runs whatever it still waits for.
  void run_segment(const Segment& segment) override {
    std::vector<bool> done(segment.ops().size());
    for (const int op : shuffled(segment.ops().size())) run_after_edges(segment, op, done);
  }

  void run_after_edges(const Segment& segment, int op, std::vector<bool>& done) {
    if (done[op]) return;
    const std::vector<int>& earlier = segment.edges()[op];
    for (const int edge : shuffled(earlier.size())) run_after_edges(segment, earlier[edge], done);
    run_op(segment.ops()[op]);
    done[op] = true;
  }

  void run_kernel(const Kernel& kernel) override {
    for (const int tile : shuffled(kernel.shape.tiles())) kernel.host(kernel.args.data(), kernel.shape, tile);
  }

  std::vector<int> shuffled(std::size_t count) {
    std::vector<int> order(count);
    std::iota(order.begin(), order.end(), 0);
    std::shuffle(order.begin(), order.end(), random_);
    return order;
  }

  std::mt19937_64 random_;
};

}  // namespace

std::unique_ptr<Strategy> make_cpu_shuffled(const Target& target, std::uint64_t seed) {
  return std::make_unique<CpuShuffled>(target, seed);
}

}  // namespace lockstep::test
