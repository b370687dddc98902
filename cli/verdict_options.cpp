#include <array>

#include <lockstep/cli/verdict_options.hpp>
#include <lockstep/io/output_file.hpp>

namespace lockstep::cli {
namespace {

std::array<OutputFile, 3> outputs_of(const VerdictOptions& options) {
  return {{{options.markdown, FileKind::comparison_markdown},
           {options.csv, FileKind::comparison_csv},
           {options.inconclusive, FileKind::row_names}}};
}

}  // namespace

void VerdictOptions::declare(CommandLine& line) {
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
  line.add_output("--markdown", markdown, "Write the comparison as Markdown");
  line.add_output("--junit", junit, "Write it as JUnit XML");
  line.add_output("--csv", csv, "Write it as CSV");
  line.add_output("--inconclusive", inconclusive,
                  "Write the names of the inconclusive rows, for bench --rows");
}

void VerdictOptions::require_files_writable() const {
  for (const OutputFile& file : outputs_of(*this)) file.check();
}

void VerdictOptions::write_files(const GateVerdict& verdict, CheckReports& reports) const {
  reports.write(verdict.checks);
  const auto [markdown_file, csv_file, names_file] = outputs_of(*this);
  markdown_file.write(verdict.to_markdown());
  csv_file.write(to_csv(verdict.table));
  std::string names;
  for (const std::string& name : verdict.inconclusive) names += name + "\n";
  names_file.write(names);
}

}  // namespace lockstep::cli
