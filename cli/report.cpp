#include <lockstep/adopt/recorded/recorded_code.hpp>
#include <lockstep/adopt/recorded/recording_file.hpp>
#include <lockstep/bench/report/report.hpp>
#include <lockstep/bench/report/step_advice.hpp>
#include <lockstep/cli/command.hpp>
#include <lockstep/io/files.hpp>
#include <lockstep/io/output_file.hpp>

namespace lockstep::cli {
namespace {

class ReportCommand final : public Command {
 public:
  explicit ReportCommand(CommandLine& line) {
    line.add({.names = "RESULT.json",
              .variable = &files_,
              .help = "Files of bench and explain, findings.json of profile, and recordings",
              .file = Option::File::input,
              .required = true});
    line.add_output("--out", out_, "The page", "FILE", true);
  }

  [[nodiscard]] int run(const Context& context) const override {
    const OutputFile page{out_, FileKind::report};
    page.check();
    std::vector<Results> results;
    std::vector<Findings> findings;
    std::vector<StepAdvice> recordings;
    std::vector<Explanation> explanations;
    for (const std::string& file : files_) {
      if (is_recording(file)) {
        const auto recording = std::make_shared<const record::RecordingFile>(file);
        const std::string name = std::filesystem::path(file).stem();
        recordings.push_back(advice_on(name, recording->run()));
        const ptx::Analysis analysis(record::steps_of(recording), ptx::Analysis::Values::of_tables);
        explanations.push_back(explain(name, recording->run().window.describe(), analysis));
        explanations.back().set_bandwidth(recording->run());
        continue;
      }
      const std::string json = read_text(file);
      if (std::optional<Explanation> explanation = parse_explanation(json, file)) {
        explanations.push_back(std::move(*explanation));
        continue;
      }
      if (!is_findings_file(json, file)) {
        results.push_back(parse_results(json, file));
        continue;
      }
      for (Findings& one : parse_findings(json, file)) findings.push_back(std::move(one));
    }
    page.write(make_report(results, findings, recordings, explanations));
    context.out << out_ << '\n';
    return success;
  }

 private:
  std::vector<std::string> files_;
  std::string out_;
};

}  // namespace

const CommandEntry report_command{"report", "Draw results and profiles on one HTML page",
                                  make_command<ReportCommand>};

}  // namespace lockstep::cli
