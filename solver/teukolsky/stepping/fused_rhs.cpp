#include <fmt/format.h>

#include <lockstep/core/support/text.hpp>
#include <lockstep/solver/teukolsky/kernels/rhs_kernel.hpp>
#include <lockstep/solver/teukolsky/stepping/rhs.hpp>

namespace lockstep::teukolsky {
namespace {

/// The widest tile that leaves room for several blocks, so that some load while others compute.
template <bool Cubic>
FusedRhs<Cubic> fit_tile(const Problem& problem, const Processor& processor) {
  FusedRhs<Cubic> kernel{};
  kernel.tables = problem.outline();
  kernel.most_slots = Cubic ? kernel.tables.slot_count : problem.groups().front().size;
  kernel.width_log2 = 7;
  constexpr int whole_sectors = 2;  // four doubles fill the 32 bytes that memory moves at a time
  while (kernel.width_log2 > whole_sectors && 3 * kernel.shared_bytes() > processor.shared_bytes)
    --kernel.width_log2;
  while (kernel.width_log2 > 0 && kernel.shared_bytes() > processor.shared_bytes) --kernel.width_log2;
  return kernel;
}

template <bool Cubic>
class Fused final : public Rhs {
 public:
  Fused(const Problem& problem, const Target& target)
      : placed_(problem.placed(target.place)), tile_(fit_tile<Cubic>(problem, target.processor)) {}

  void record(odeint::Recorder& recorder, const Evaluation& at) override {
    const std::optional<odeint::StageSum> absorbed = recorder.absorb_sum(at.x);
    const odeint::StageSum sum = absorbed.value_or(odeint::StageSum{{}, {at.x}, {1.0}});
    Op op{"fused right-hand side", Barrier{}, placed_.ranges, {at.dxdt.range()}};
    op.reads.push_back(at.step.range());
    for (const odeint::State& term : sum.terms) op.reads.push_back(term.range());

    FusedRhs<Cubic> kernel = tile_;
    kernel.tables = placed_.tables;
    kernel.input = sum.functor();
    kernel.out = at.dxdt.data();
    kernel.time = {{at.step.data(), at.dt}, at.ahead, at.offset};
    if (absorbed && at.keep_x) {
      kernel.input_out = at.x.data();
      op.writes.push_back(at.x.range());
    }
    kernel.backward = launches_++ % 2;
    op.what = tile_kernel(
        kernel, {static_cast<std::uint32_t>(kernel.blocks()), static_cast<std::uint32_t>(kernel.threads()),
                 static_cast<std::uint32_t>(kernel.shared_bytes())});
    recorder.add(Segment("right-hand side", {std::move(op)}));
  }

 private:
  const Problem::Placed& placed_;
  FusedRhs<Cubic> tile_;
  int launches_ = 0;
};

}  // namespace

std::unique_ptr<Rhs> make_fused_rhs(const Problem& problem, const Target& target) {
  if (problem.outline().cubic()) return std::make_unique<Fused<true>>(problem, target);
  return std::make_unique<Fused<false>>(problem, target);
}

std::optional<std::string> fused_rhs_refusal(const Problem& problem, const Processor& processor) {
  const std::size_t bytes = problem.outline().cubic() ? fit_tile<true>(problem, processor).shared_bytes()
                                                      : fit_tile<false>(problem, processor).shared_bytes();
  if (bytes <= processor.shared_bytes) return std::nullopt;
  return fmt::format(
      "one point at equation.l_max = {} needs {} of shared memory, and a block has {}; lower equation.l_max, "
      "or use a strategy that is not fused",
      problem.spec().equation.l_max, in_bytes(static_cast<double>(bytes)),
      in_bytes(static_cast<double>(processor.shared_bytes)));
}

}  // namespace lockstep::teukolsky
