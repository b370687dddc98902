#include <array>

#include <lockstep/cli/command.hpp>
#include <lockstep/cli/verdict_options.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/io/files.hpp>

namespace lockstep::cli {
namespace {

class CompareCommand final : public Command {
 public:
  explicit CompareCommand(CommandLine& line) {
    line.add({.names = "FILE",
              .variable = &files_,
              .help = "OLD.json NEW.json; further pairs are more runs of the same two builds",
              .file = Option::File::input,
              .required = true});
    verdict_.declare(line);
    line.add(
        {"--across-cards", &verdict_.across_gpus, "Compare ratios to stream, for files from different GPUs"});
  }

  [[nodiscard]] int run(const Context& context) const override {
    CheckReports reports("compare", "", verdict_.junit);
    return reports.guard([&] { return compare_files(context, reports); });
  }

 private:
  [[nodiscard]] int compare_files(const Context& context, CheckReports& reports) const {
    if (files_.size() % 2 != 0)
      throw InputError("compare takes files in pairs: OLD.json NEW.json, and more runs of each in turn");
    std::array<std::vector<Results>, 2> sides;
    for (std::size_t i = 0; i < files_.size(); ++i)
      sides.at(i % 2).push_back(parse_results(read_text(files_[i]), files_[i]));
    verdict_.require_files_writable();
    const GateOptions options = verdict_.gate_options();
    const GateVerdict verdict(compare(pool(sides[0]), pool(sides[1]), options), options);

    context.out << verdict.to_text();
    verdict_.write_files(verdict, reports);
    return verdict.passed() ? success : check_failed;
  }

  std::vector<std::string> files_;
  VerdictOptions verdict_;
};

}  // namespace

const CommandEntry compare_command{
    "compare", "Fail if a result of bench is slower than an older one, or its bits differ",
    make_command<CompareCommand>};

}  // namespace lockstep::cli
