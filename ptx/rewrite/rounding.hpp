// ptxas may contract a `mul` and an `add` that name no rounding into one FMA, and it chooses anew once the
// code round them changes. So its choices for the original kernel are read from the machine code, and written
// into the PTX.
#pragma once

#include <lockstep/ptx/rewrite/body.hpp>

namespace lockstep::ptx {

/// The instructions of `nvdisasm -g`, each with its source line.
class MachineCode {
 public:
  explicit MachineCode(const std::string& listing);

  /// Whether the line has an instruction whose opcode contains `part`.
  [[nodiscard]] bool has(int line, std::string_view part) const;
  /// For each FMA of the line, the line that computes what it adds, or 0.
  [[nodiscard]] std::set<int> lines_of_addends(int line) const;

 private:
  struct Line {
    int number;
    std::string opcode, result, last_operand;
  };

  std::vector<Line> code_;
};

/// Spells out the products that hide in approximate divisions, and numbers the instructions that this adds.
void expose_products(Body& body);
/// Whether ptxas has any choice.
bool may_contract(const Body& body);
/// Names the rounding of every sum and product. `machine` is of `body.text(first_line)`; it may be empty
/// unless `may_contract`. Throws `NotSupported` for a contraction that PTX cannot express.
/// False if ptxas has dropped some sum, and has contracted its product elsewhere. Its rounding is then a
/// guess.
bool pin_rounding(Body& body, const MachineCode& machine, int first_line);

}  // namespace lockstep::ptx
