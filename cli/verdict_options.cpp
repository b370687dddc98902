#include <lockstep/cli/verdict_options.hpp>
#include <lockstep/io/files.hpp>

namespace lockstep::cli {

void VerdictOptions::declare(CommandLine& line, const char* across_gpus_help) {
  line.add({.names = "--threshold",
            .variable = &threshold,
            .help = "The largest slowdown that passes (default: 5)",
            .value_name = "PERCENT",
            .range = {{0, 1e6}}});
  line.add({.names = "--allow",
            .variable = &allowed,
            .help = "Do not fail for these changes",
            .value_name = "NAME",
            .commas = true,
            .choices = waivable_faults});
  line.add({"--across-cards", &across_gpus, across_gpus_help});
  line.add_output("--markdown", markdown, "Write the comparison as Markdown");
  line.add_output("--junit", junit, "Write it as JUnit XML");
  line.add_output("--csv", csv, "Write it as CSV");
  line.add_output("--inconclusive", inconclusive,
                  "Write the names of the inconclusive rows, for bench --rows");
}

void VerdictOptions::require_files_writable() const {
  for (const std::string& file : {markdown, junit, csv, inconclusive}) {
    if (!file.empty()) require_writable(file);
  }
}

void VerdictOptions::write_files(const GateVerdict& verdict, const std::string& command) const {
  if (!markdown.empty()) write_text(markdown, verdict.to_markdown());
  if (!junit.empty()) write_text(junit, to_junit(verdict.checks, "lockstep " + command));
  if (!csv.empty()) write_text(csv, to_csv(verdict.table));
  std::string names;
  for (const std::string& name : verdict.inconclusive) names += name + "\n";
  if (!inconclusive.empty()) write_text(inconclusive, names);
}

}  // namespace lockstep::cli
