// A small multilayer perceptron. Its output is its next input, so every pass depends on the one before.
#include <fmt/format.h>

#include <lockstep/core/reduce.hpp>
#include <lockstep/core/support/text.hpp>
#include <lockstep/io/case_table.hpp>
#include <lockstep/solver/mlp/kernels.hpp>
#include <lockstep/solver/mlp/product.hpp>
#include <lockstep/solver/mlp/workload.hpp>
#include <lockstep/solver/replay.hpp>
#include <lockstep/solver/simple_case.hpp>

namespace lockstep::mlp {
namespace {

struct Case {
  int width = 64;
  int batch = 16;
  int layers = 4;
  std::int64_t passes = 1000;
};

struct Layer {
  std::vector<double> weights, bias;
};

/// The gain is high enough that the net does not settle: at a fixed point, a skipped pass would not show.
Layer make_layer(const Case& spec, int index) {
  const auto width = static_cast<std::size_t>(spec.width);
  Layer layer{seeded_field("", {""}, width * width, 2 * index + 2).rows[0].values,
              seeded_field("", {""}, width, 2 * index + 3).rows[0].values};
  for (double& weight : layer.weights) weight *= 8 / std::sqrt(spec.width);
  return layer;
}

std::unique_ptr<Run> start_run(const Case& spec, Strategy& strategy) {
  const Place place = strategy.target().place;
  const std::size_t values = static_cast<std::size_t>(spec.width) * spec.batch;
  const Array<double> x(place, values);
  const Array<double> product(place, values);
  const Products products(place, spec.width, spec.batch);
  std::vector<Op> ops;
  for (int index = 0; index < spec.layers; ++index) {
    const Layer layer = make_layer(spec, index);
    const Array<double> bias(place, layer.bias);
    ops.push_back(
        products.op(fmt::format("product {}", index + 1), Array<double>(place, layer.weights), x, product));
    const Activate activate{product.data(), bias.data(), x.data(), spec.width};
    ops.push_back({fmt::format("activation {}", index + 1),
                   point_kernel(activate, static_cast<std::int64_t>(values)),
                   {product.range(), bias.range()},
                   {x.range()}});
  }
  return std::make_unique<Replay>(strategy,
                                  Plan{Segment("forward pass", std::move(ops), Segment::Launch::graphed)}, x,
                                  seeded_field("activations", {""}, values, 1));
}

/// One pass, against plain loops in extended precision.
AccuracyCheck::Outcome check_pass(const StrategyKind& kind) {
  const Case spec;
  const auto strategy = kind.make();
  const auto run = start_run(spec, *strategy);
  const std::vector<double> input = run->state()[0].rows[0].values;
  run->advance(1);
  const std::vector<double> output = run->state()[0].rows[0].values;

  std::vector<long double> x(input.begin(), input.end());
  const auto width = static_cast<std::size_t>(spec.width);
  for (int index = 0; index < spec.layers; ++index) {
    const Layer layer = make_layer(spec, index);
    const std::vector<long double> before = x;
    for (std::size_t i = 0; i < x.size(); ++i) {
      long double z = layer.bias[i % width];
      for (std::size_t j = 0; j < width; ++j)
        z += layer.weights[j * width + i % width] * before[i - i % width + j];
      x[i] = z / (1 + std::abs(z));
    }
  }
  constexpr double limit = 1e-12;
  double worst = 0;
  for (std::size_t i = 0; i < x.size(); ++i)
    worst = larger(worst, static_cast<double>(std::abs(x[i] - output[i])));
  return {worst < limit, fmt::format("error {:.1e}, limit {:g}", worst, limit)};
}

class Mlp final : public Workload {
 public:
  explicit Mlp(const Case& spec) : spec_(spec) {}
  explicit Mlp(const CaseFile& file) {
    const CaseTable root(file);
    schedule_ = read_top_level(root, {"mlp"});
    const CaseTable table = root.table("mlp");
    table.allow({"width", "batch", "layers", "passes"});
    spec_ = {static_cast<int>(table.whole("width", 1, 16384, spec_.width)),
             static_cast<int>(table.whole("batch", 1, 16384, spec_.batch)),
             static_cast<int>(table.whole("layers", 1, 1000, spec_.layers)),
             table.whole("passes", 1, 1'000'000'000, spec_.passes)};
  }

  [[nodiscard]] Description describe() const override {
    return {
        .size = fmt::format("{} of {}, batch {}", counted(spec_.layers, "layer"), spec_.width, spec_.batch),
        .steps = spec_.passes,
        .verify_steps = 10,
        .not_portable = "cuBLAS promises no match between processors or toolkits",
        .resolved_case =
            fmt::format("workload = \"mlp\"\n\n[mlp]\nwidth = {}\nbatch = {}\nlayers = {}\npasses = {}\n{}",
                        spec_.width, spec_.batch, spec_.layers, spec_.passes, to_toml(schedule_)),
        .steps_key = "mlp.passes",
        .schedule = schedule_};
  }
  [[nodiscard]] std::optional<std::string> refusal(const Target& target) const override {
    if (target.place == Place::device && !Products::on_device()) return "this build has no cuBLAS";
    return Workload::refusal(target);
  }
  void require_memory(const Target& target) const override {
    require_bytes(target, 8.0 * spec_.width * (1.0 * spec_.width * spec_.layers + 2.0 * spec_.batch),
                  fmt::format("mlp.width = {} with mlp.layers = {}", spec_.width, spec_.layers));
  }
  [[nodiscard]] std::unique_ptr<Run> start(Strategy& strategy) const override {
    return start_run(spec_, strategy);
  }
  [[nodiscard]] std::vector<AccuracyCheck> accuracy_checks() const override {
    return {{"one pass in extended precision", check_pass}};
  }
  [[nodiscard]] std::unique_ptr<Workload> reduced(Keeping /*keeping*/) const override {
    return std::make_unique<Mlp>(
        Case{std::min(spec_.width, 64), std::min(spec_.batch, 16), std::min(spec_.layers, 4), spec_.passes});
  }

 private:
  Case spec_;
  OutputSchedule schedule_;
};

}  // namespace

std::unique_ptr<Workload> make_workload(const CaseFile& file) { return std::make_unique<Mlp>(file); }

}  // namespace lockstep::mlp
