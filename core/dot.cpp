#include <iomanip>
#include <sstream>

#include <fmt/format.h>

#include <lockstep/core/captured_node.hpp>
#include <lockstep/core/dot.hpp>

namespace lockstep {
namespace {

const char* shape_of(const Op& op) {
  if (std::holds_alternative<Barrier>(op.what)) return "diamond";
  if (std::holds_alternative<Call>(op.what)) return "component";
  if (const CapturedNode* node = captured_node(op)) return node->is_kernel ? "box" : "parallelogram";
  return std::holds_alternative<Copy>(op.what) ? "parallelogram" : "box";
}

}  // namespace

std::string to_dot(const Plan& plan, const std::string& title) {
  std::ostringstream out;
  out << "digraph " << std::quoted(title) << " {\n  compound=true;\n  rankdir=LR;\n";
  std::string previous;  // the tail of the arrow that leads to the next segment
  std::size_t previous_index = 0;
  for (std::size_t s = 0; s < plan.size(); ++s) {
    const Segment& segment = plan[s];
    if (segment.ops().empty()) continue;
    const auto node = [&](std::size_t op) { return fmt::format("n{}_{}", s, op); };
    out << "  subgraph cluster_" << s << " {\n    label=" << std::quoted(segment.name())
        << ";\n    style=" << (segment.graphed() ? "solid" : "dashed") << ";\n";
    for (std::size_t i = 0; i < segment.ops().size(); ++i) {
      const Op& op = segment.ops()[i];
      out << "    " << node(i) << " [label=" << std::quoted(op.name) << ", shape=" << shape_of(op) << "];\n";
      for (const int earlier : segment.edges()[i])
        out << "    " << node(earlier) << " -> " << node(i) << ";\n";
    }
    out << "  }\n";
    if (!previous.empty()) {
      out << "  " << previous << " -> " << node(0) << " [ltail=cluster_" << previous_index
          << ", lhead=cluster_" << s << "];\n";
    }
    previous = node(segment.ops().size() - 1);
    previous_index = s;
  }
  out << "}\n";
  return out.str();
}

}  // namespace lockstep
