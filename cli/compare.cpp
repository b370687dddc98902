#include <array>

#include <lockstep/bench/gate/verdict.hpp>
#include <lockstep/cli/command.hpp>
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
    line.add({.names = "--threshold",
              .variable = &threshold_,
              .help = "The largest slowdown that passes (default: 5)",
              .value_name = "PERCENT",
              .range = {{0, 1e6}}});
    line.add({.names = "--allow",
              .variable = &allowed_,
              .help = "Do not fail for these changes",
              .value_name = "NAME",
              .commas = true,
              .choices = waivable_faults});
    line.add({"--across-cards", &across_gpus_, "Compare ratios to stream, for files from different GPUs"});
    line.add_output("--markdown", markdown_, "Write the comparison as Markdown");
    line.add_output("--junit", junit_, "Write it as JUnit XML");
    line.add_output("--csv", csv_, "Write it as CSV");
    line.add_output("--inconclusive", inconclusive_,
                    "Write the names of the inconclusive rows, for bench --rows");
  }

  [[nodiscard]] int run(const Context& context) const override {
    if (files_.size() % 2 != 0)
      throw InputError("compare takes files in pairs: OLD.json NEW.json, and more runs of each in turn");
    std::array<std::vector<Results>, 2> sides;
    for (std::size_t i = 0; i < files_.size(); ++i)
      sides.at(i % 2).push_back(parse_results(read_text(files_[i]), files_[i]));
    for (const std::string& file : {markdown_, junit_, csv_, inconclusive_}) {
      if (!file.empty()) require_writable(file);
    }
    const GateOptions options{threshold_ / 100, {allowed_.begin(), allowed_.end()}, across_gpus_};
    const GateVerdict verdict(compare(pool(sides[0]), pool(sides[1]), options), options);

    context.out << verdict.to_text();
    if (!markdown_.empty()) write_text(markdown_, verdict.to_markdown());
    if (!junit_.empty()) write_text(junit_, to_junit(verdict.checks, "lockstep compare"));
    if (!csv_.empty()) write_text(csv_, to_csv(verdict.table));
    std::string names;
    for (const std::string& name : verdict.inconclusive) names += name + "\n";
    if (!inconclusive_.empty()) write_text(inconclusive_, names);
    return verdict.passed() ? success : check_failed;
  }

 private:
  std::vector<std::string> files_, allowed_;
  double threshold_ = 5;
  bool across_gpus_ = false;
  std::string markdown_, junit_, csv_, inconclusive_;
};

}  // namespace

const CommandEntry compare_command{
    "compare", "Fail if a result of bench is slower than an older one, or its bits differ",
    make_command<CompareCommand>};

}  // namespace lockstep::cli
