#include <fmt/format.h>

#include <lockstep/bench/timing/choice.hpp>
#include <lockstep/cli/run.hpp>
#include <lockstep/core/support/text.hpp>
#include <lockstep/run/stop_signals.hpp>
#include <lockstep/run/sweep.hpp>
#include <lockstep/run/sweep_index.hpp>

namespace lockstep::cli {
namespace {

class SweepCommand final : public Command {
 public:
  explicit SweepCommand(CommandLine& line) {
    options_.declare_one(line);
    options_.declare_axes(line, true);
    line.add_output("--out", folder_, "The folder for the run files and their index", "DIR", true);
    line.add({"--shard", &shard_, "Take every Nth point, starting from the Ith", "I/N"});
  }

  [[nodiscard]] int run(const Context& context) const override {
    if (launched_ranks() == 1 || shard_ != "1/1") return sweep({context, options_}, Shard::parse(shard_));
    // Each rank takes a shard. Ending MPI waits for all ranks, so a point that fails on one does not make the
    // launcher kill the rest.
    CaseOptions options = options_;
    const std::unique_ptr<World> world = World::join();
    if (const int device = RankResources::claim(*world, options.gpu.index()).device; device > 0)
      options.gpu.device = std::to_string(device);
    const int status = sweep({context, options}, {world->index() + 1, world->count()});
    context.out.flush();
    return status;
  }

 private:
  [[nodiscard]] int sweep(const Invocation& call, const Shard& shard) const {
    std::vector<NamedCase> cases = call.cases();
    const StopSignals signals;
    const Registry registry = call.registry();
    for (const NamedCase& subject : cases)
      require_some_strategy(registry, registry.select(options_.strategies), subject);
    const SweepCounts counts =
        run_sweep(registry, {folder_, points_of(options_.axes), std::move(cases), shard,
                             [&](const NamedCase& subject, const std::filesystem::path& file) {
                               run_case(call, registry, subject, file, IfExists::resume);
                             },
                             [&](const NamedCase& subject, const std::string& reason) {
                               call.out << fmt::format("FAILED {}: {}\n", subject.label(), reason);
                             },
                             [&](const std::string& line) { call.note(line); }});
    call.out << fmt::format("{}: {} run, {} finished before, {} failed\n", index_file(folder_).string(),
                            counted(counts.ran, "point"), counts.finished_before, counts.failed);
    return counts.status;
  }

  CaseOptions options_;
  std::string folder_;
  std::string shard_ = "1/1";
};

}  // namespace

const CommandEntry sweep_command{"sweep", "Run a case at each point of some axes",
                                 make_command<SweepCommand>};

}  // namespace lockstep::cli
