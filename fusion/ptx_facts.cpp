#include <algorithm>
#include <sstream>
#include <vector>

#include <lockstep/fusion/ptx_facts.hpp>

namespace lockstep::fusion {
namespace {

bool has(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

/// Empty unless the line declares a variable that a host could write. The compiler's own are the same in
/// every copy: strings, tables of the math library, and the first values of local arrays.
std::string variable_of(const std::string& line) {
  if (!line.starts_with('.') || !line.ends_with(';') || !(has(line, ".global ") || has(line, ".const ")))
    return "";
  const std::string head = line.substr(0, std::min({line.find('['), line.find(" ="), line.size() - 1}));
  const std::string name = head.substr(head.find_last_of(" \t") + 1);
  const auto is_in_name = [&](const char* mark) { return has(name, mark); };
  return std::ranges::any_of(std::vector{"$str", "__cudart_", "__const_", "__unnamed_"}, is_in_name) ? ""
                                                                                                     : name;
}

}  // namespace

PtxFacts facts_of(const std::string& ptx) {
  PtxFacts facts{ptx.size()};
  std::vector<std::string> variables;
  std::istringstream lines(ptx);
  for (std::string line; std::getline(lines, line);) {
    if (has(line, "__local_depot") && line.ends_with("];"))
      facts.local_bytes += std::stoull(line.substr(line.rfind('[') + 1));
    if (std::string name = variable_of(line); !name.empty()) variables.push_back(std::move(name));
    if (!line.starts_with('\t')) continue;
    facts.uses_block_index = facts.uses_block_index || (has(line, "ctaid") && !has(line, own_block_index));
    for (const std::string& name : variables) {
      for (const std::string& use : {"[" + name + "]", "[" + name + "+", " " + name + ";"})
        facts.uses_variables = facts.uses_variables || has(line, use);
    }
  }
  return facts;
}

}  // namespace lockstep::fusion
