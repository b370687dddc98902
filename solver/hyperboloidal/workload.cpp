#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include <lockstep/core/support/host.hpp>
#include <lockstep/core/support/text.hpp>
#include <lockstep/io/case_table.hpp>
#include <lockstep/solver/hyperboloidal/accuracy.hpp>
#include <lockstep/solver/hyperboloidal/evolution.hpp>
#include <lockstep/solver/hyperboloidal/warnings.hpp>
#include <lockstep/solver/hyperboloidal/workload.hpp>
#include <lockstep/solver/teukolsky/output/layout.hpp>
#include <lockstep/solver/teukolsky/physics/case_keys.hpp>

namespace lockstep::hyperboloidal {
namespace {

/// For the bit check before a run. A small grid stays as it is, so that one compilation serves both.
Case with_same_kernels(Case spec) {
  spec.grid.points = std::min(spec.grid.points, 2001);
  if (std::exchange(spec.initial_state, std::nullopt)) spec.seed = 1;
  return spec;
}

/// For the audits: two groups, with data on all of a short grid.
Case with_same_operations(Case spec) {
  spec.equation.l_max = 3;
  spec.equation.all_modes = false;
  spec.grid.points = 21;
  spec.seed.reset();
  spec.initial_state.reset();
  spec.initial.clear();
  for (const Mode mode : {Mode{3, 1}, Mode{3, 3}}) {
    for (const bool is_in_pi : {false, true})
      spec.initial.push_back({mode, 0, 30 * spec.equation.mass, 1, is_in_pi});
  }
  spec.sources.resize(std::min<std::size_t>(spec.sources.size(), 2));
  for (Source& source : spec.sources) source.mode = {3, 1};
  spec.output.probe_every = 1;
  return spec;
}

class Hyperboloidal final : public Workload {
 public:
  explicit Hyperboloidal(Case spec)
      : problem_(std::make_shared<Problem>(std::move(spec))), spec_(problem_->spec()) {}

  [[nodiscard]] Description describe() const override {
    return {
        .size =
            fmt::format("{}, {}{}", counted(spec_.grid.points, "point"), counted(problem_->slots(), "mode"),
                        spec_.is_double_double ? ", double-double" : ""),
        .steps = spec_.steps,
        .verify_steps = std::clamp<std::int64_t>(
            std::min(spec_.steps, 1'000'000 / problem_->storage().layout.length / problem_->slots()), 3, 50),
        .reference_bytes = 3 * state_bytes() + bytes_of_a_run(),
        .resolved_case = to_toml(spec_),
        .steps_key = "time.steps",
        .free_keys = {"output.checkpoint_every", "initial_state"},
        .schedule = {spec_.output.snapshot_every, spec_.output.checkpoint_every},
        .input_files =
            spec_.initial_state ? std::vector{*spec_.initial_state} : std::vector<std::filesystem::path>()};
  }
  [[nodiscard]] std::unique_ptr<Run> start(Strategy& strategy) const override {
    return std::make_unique<Evolution>(problem_, strategy);
  }

  [[nodiscard]] std::vector<AccuracyCheck> accuracy_checks() const override {
    return hyperboloidal::accuracy_checks();
  }
  void require_memory(const Target& target) const override {
    const std::string what =
        fmt::format("grid.points = {} with {}", spec_.grid.points, counted(problem_->slots(), "mode"));
    if (target.place == Place::device) require_free(Place::device, bytes_of_a_run(), what);
    // A state is read back, turned into fields, and kept for comparison.
    require_free(Place::host, 3 * state_bytes() + (target.place == Place::host ? bytes_of_a_run() : 0), what);
  }
  [[nodiscard]] std::unique_ptr<Workload> reduced(Keeping keeping) const override {
    Case spec = keeping == Keeping::kernels ? with_same_kernels(spec_) : with_same_operations(spec_);
    spec.steps = 3;
    return std::make_unique<Hyperboloidal>(std::move(spec));
  }
  [[nodiscard]] std::shared_ptr<RunLayout> run_layout() const override {
    return teukolsky::make_layout(sampling_of(spec_), problem_->storage(),
                                  {problem_->initial_state_hash(), spec_.steps});
  }
  [[nodiscard]] std::string summarize(const Checkpoint& last) const override {
    return fmt::format("{} to tau = {:g}", counted(last.step, "step"), last.scalars.at("time"));
  }
  [[nodiscard]] std::vector<std::string> warnings() const override { return warnings_for(spec_); }

 private:
  [[nodiscard]] double state_bytes() const {
    return (spec_.is_double_double ? 16.0 : 8.0) * static_cast<double>(problem_->storage().layout.size());
  }

  [[nodiscard]] double bytes_of_a_run() const {
    double bytes = (Stepper::temporaries + 2) * state_bytes();
    for (const Group& group : problem_->groups())
      bytes += 8.0 * static_cast<double>(problem_->outline(group).pulse(group.pulses.size()) *
                                         problem_->storage().layout.pitch);
    return bytes;
  }

  std::shared_ptr<const Problem> problem_;
  const Case& spec_;
};

}  // namespace

std::unique_ptr<Workload> make_workload(const CaseFile& file) {
  Case spec = read_case(file);
  teukolsky::require_few_sources(spec.sources, file);
  return std::make_unique<Hyperboloidal>(std::move(spec));
}

std::optional<teukolsky::Sampling> sampling_of_either_form(const CaseFile& file) {
  const std::string workload = CaseTable(file).text("workload");
  if (workload == "hyperboloidal") return sampling_of(read_case(file));
  if (workload == "teukolsky") return teukolsky::sampling_of(teukolsky::read_case(file));
  return std::nullopt;
}

}  // namespace lockstep::hyperboloidal
