#include <lockstep/bench/report/report.hpp>
#include <lockstep/cli/commands.hpp>
#include <lockstep/io/files.hpp>

namespace lockstep::cli {

int report_command(const Invocation& call) {
  require_writable(call.options.out);
  std::vector<Results> results;
  std::vector<Findings> findings;
  for (const std::string& file : call.options.files) {
    const std::string json = read_text(file);
    if (!is_findings_file(json)) {
      results.push_back(parse_results(json, file));
      continue;
    }
    for (Findings& one : parse_findings(json, file)) findings.push_back(std::move(one));
  }
  write_text(call.options.out, make_report(results, findings));
  call.out << call.options.out << '\n';
  return success;
}

}  // namespace lockstep::cli
