#include <sstream>

#include <boost/algorithm/string.hpp>

#include <lockstep/core/error.hpp>
#include <lockstep/ptx/code/arguments.hpp>
#include <lockstep/ptx/rewrite/rounding.hpp>

namespace lockstep::ptx {
namespace {

bool names_no_rounding(const Instruction& one) {
  return one.words.back().find('f') != std::string::npos &&
         !(one.has("rn") || one.has("rz") || one.has("rm") || one.has("rp"));
}

bool is_open_sum(const Instruction& one) {
  return (one.opcode() == "add" || one.opcode() == "sub") && names_no_rounding(one);
}

bool is_open_product(const Instruction& one) { return one.opcode() == "mul" && names_no_rounding(one); }

/// ptxas expands these into several instructions, of which the last may be a product.
bool is_approximate(const Instruction& one) { return one.has("approx") || one.has("full"); }

/// What gives an operand of a sum its value.
struct Term {
  const Instruction* source = nullptr;
  bool is_negated = false;

  [[nodiscard]] bool is_like(const Term& other) const {
    return is_negated == other.is_negated && is_product() == other.is_product() &&
           (!is_product() || source == other.source);
  }
  [[nodiscard]] bool is_product() const {
    return source != nullptr && is_open_product(*source) && !source->has("sat");
  }
};

class Terms {
 public:
  explicit Terms(const Body& body) : code_(body.instructions), definitions_(body.definitions()) {}

  [[nodiscard]] std::array<Term, 2> of(const Instruction& sum) const {
    std::array terms{follow(sum, sum.operands.at(1)), follow(sum, sum.operands.at(2))};
    terms[1].is_negated = terms[1].is_negated != (sum.opcode() == "sub");
    return terms;
  }

  /// ptxas keeps one of several equal sums, and turns a difference that is only compared with 0 into a
  /// comparison. This is one that it may have kept in place of `sum`, or else `sum` itself.
  [[nodiscard]] const Instruction& compiled_twin_of(const Instruction& sum, const MachineCode& machine,
                                                    int first_line) const {
    const std::array<Term, 2> own = of(sum);
    if (machine.has(first_line + sum.index, "") || !(own[0].is_product() || own[1].is_product())) return sum;
    const auto twin = std::ranges::find_if(code_, [&](const Instruction& other) {
      return other.words == sum.words && std::ranges::equal(of(other), own, &Term::is_like) &&
             machine.has(first_line + other.index, "");
    });
    return twin != code_.end() ? *twin : sum;
  }

  /// Whether any sum has a product of this one, in either place, and an FMA in its code.
  [[nodiscard]] bool may_share_an_fma(const Instruction& sum, const MachineCode& machine,
                                      int first_line) const {
    const std::array<Term, 2> own = of(sum);
    const auto is_shared = [&](const Term& term) {
      return term.is_product() && std::ranges::count(own, term.source, &Term::source) > 0;
    };
    return std::ranges::any_of(code_, [&](const Instruction& other) {
      return is_open_sum(other) && std::ranges::any_of(of(other), is_shared) &&
             machine.has(first_line + other.index, "FMA");
    });
  }

 private:
  [[nodiscard]] Term follow(const Instruction& user, const Operand& operand, int depth = 0) const {
    constexpr int deepest = 8;
    const Instruction* source = operand.kind == Operand::Kind::name ? writer_of(operand.name, user) : nullptr;
    if (source == nullptr || (source->opcode() != "mov" && source->opcode() != "neg") || depth == deepest)
      return {source};
    const Term term = follow(*source, source->operands.at(1), depth + 1);
    return {term.source, term.is_negated != (source->opcode() == "neg")};
  }

  /// The only one, or else the last before `user` in its basic block.
  [[nodiscard]] const Instruction* writer_of(const std::string& name, const Instruction& user) const {
    const auto only = definitions_.find(name);
    if (only == definitions_.end()) return nullptr;
    if (only->second >= 0)
      return code_[only->second].operands[0].name == name ? &code_[only->second] : nullptr;
    for (const Instruction* one = &user; one != code_.data() && (--one)->opcode() != Body::label;) {
      if (has_result(*one) && one->operands[0].name == name) return one->guard.name.empty() ? one : nullptr;
    }
    return nullptr;
  }

  const Instructions& code_;
  std::unordered_map<std::string, int> definitions_;
};

/// Which of its two terms a sum has taken into an FMA, if any.
std::optional<std::size_t> fused_term(const Instruction& sum, const std::array<Term, 2>& terms,
                                      const MachineCode& machine, int first_line) {
  const auto line_of = [&](const Instruction* one) { return first_line + one->index; };
  const int line = line_of(&sum);
  const bool is_fused = machine.has(line, "FMA");
  const bool is_of_halves = sum.words.back() != "f32" && sum.words.back() != "f64";
  if (!terms[0].is_product() && !terms[1].is_product()) {
    if (is_fused && !is_of_halves)
      throw NotSupported("it adds the result of an approximate instruction in an FMA");
    return std::nullopt;
  }
  if (is_of_halves)
    throw NotSupported("it leaves the contraction of half-precision arithmetic to the compiler");
  const auto unclear = [&] {
    return NotSupported(fmt::format("its machine code does not show how the sum{} is rounded",
                                    sum.line.empty() ? " of a product" : " at " + sum.line));
  };
  if (is_fused == machine.has(line, "ADD")) throw unclear();
  if (!is_fused) return std::nullopt;
  if (!terms[0].is_product() || !terms[1].is_product()) return terms[0].is_product() ? 0 : 1;
  const std::array lines{line_of(terms[0].source), line_of(terms[1].source)};
  if (lines[0] == lines[1] && terms[0].is_negated == terms[1].is_negated) return 0;
  const std::set<int> addends = machine.lines_of_addends(line);
  for (const std::size_t added : {0, 1}) {
    if ((lines[0] != lines[1] && addends == std::set{lines.at(added)}) ||
        (machine.has(lines.at(added), "MUL") && !machine.has(lines.at(1 - added), "MUL")))
      return 1 - added;
  }
  throw unclear();
}

}  // namespace

MachineCode::MachineCode(const std::string& listing) {
  std::istringstream lines(listing);
  int number = 0;
  for (std::string line; std::getline(lines, line);) {
    const std::size_t mark = line.find("\", line "), start = line.find("*/"), end = line.find(';');
    if (mark != std::string::npos) number = std::stoi(line.substr(mark + 8));
    if (mark != std::string::npos || start == std::string::npos || end == std::string::npos || end < start)
      continue;
    std::vector<std::string> words;
    boost::split(words, boost::trim_copy(line.substr(start + 2, end - start - 2)), boost::is_any_of(" ,|-"),
                 boost::token_compress_on);
    std::erase_if(words,
                  [](const std::string& word) { return word.empty() || word[0] == '@' || word[0] == '.'; });
    for (std::string& word : words) word = word.substr(0, word.find('.'));
    if (words.size() > 2) code_.push_back({number, words[0], words[1], words.back()});
  }
}

bool MachineCode::has(int line, std::string_view part) const {
  return std::ranges::any_of(code_, [&](const Line& one) {
    return one.number == line && one.opcode.find(part) != std::string::npos;
  });
}

std::set<int> MachineCode::lines_of_addends(int line) const {
  std::set<int> lines;
  for (auto fma = code_.rbegin(); fma != code_.rend(); ++fma) {
    if (fma->number != line || fma->opcode.find("FMA") == std::string::npos) continue;
    auto writer = fma;
    do {
      writer = std::ranges::find(writer + 1, code_.rend(), writer->last_operand, &Line::result);
    } while (writer != code_.rend() && (writer->opcode == "MOV" || writer->opcode == "IMAD"));
    lines.insert(writer != code_.rend() ? writer->number : 0);
  }
  return lines;
}

void expose_products(Body& body) {
  int next = static_cast<int>(body.instructions.size());
  body.replace([&](const Instruction& one) -> std::optional<Instructions> {
    if (one.opcode() != "div" || !one.has("approx") || !one.has("ftz")) return std::nullopt;
    Instructions both =
        code("rcp.approx.ftz.f32 {0}, {1}; mul.ftz.f32 {2}, {3}, {0};", body.add_register("f32"),
             text_of(one.operands.at(2)), text_of(one.operands[0]), text_of(one.operands[1]));
    for (Instruction& part : both) part.index = next++;
    return both;
  });
}

bool may_contract(const Body& body) {
  return std::ranges::any_of(body.instructions, is_open_sum) &&
         std::ranges::any_of(body.instructions, [](const Instruction& one) {
           return is_open_product(one) || is_approximate(one);
         });
}

// A product keeps copies of its factors, since their registers may change before the sum.
bool pin_rounding(Body& body, const MachineCode& machine, int first_line) {
  const Terms terms(body);
  bool is_certain = true;
  std::map<const Instruction*, std::array<std::string, 2>> factors;
  std::map<const Instruction*, Instructions> fused;
  for (const Instruction& sum : body.instructions) {
    if (!is_open_sum(sum)) continue;
    const std::array<Term, 2> both = terms.of(sum);
    const Instruction& compiled = terms.compiled_twin_of(sum, machine, first_line);
    is_certain = is_certain && (&compiled == &sum || !terms.may_share_an_fma(sum, machine, first_line));
    const std::optional<std::size_t> which = fused_term(compiled, terms.of(compiled), machine, first_line);
    if (!which) continue;
    const std::string& type = sum.words.back();
    const Term& product = both.at(*which);
    if (!factors.contains(product.source))
      factors[product.source] = {body.add_register(type), body.add_register(type)};
    const auto& [a, b] = factors[product.source];
    fused[&sum] = code("{0}.{1} {2}, {3}; {4}.{1} {5}, {6}; fma.rn{7}{8}.{1} {9}, {2}, {10}, {5};",
                       product.is_negated ? "neg" : "mov", type, body.add_register(type), a,
                       *which == 0 && sum.opcode() == "sub" ? "neg" : "mov", body.add_register(type),
                       text_of(sum.operands[2 - *which]), sum.has("ftz") ? ".ftz" : "",
                       sum.has("sat") ? ".sat" : "", text_of(sum.operands[0]), b);
  }
  body.replace([&](const Instruction& one) -> std::optional<Instructions> {
    if (fused.contains(&one)) return fused[&one];
    if (!is_open_sum(one) && !is_open_product(one)) return std::nullopt;
    Instructions pinned;
    for (std::size_t i = 0; factors.contains(&one) && i < 2; ++i)
      append(pinned,
             code("mov.{} {}, {};", one.words.back(), factors[&one].at(i), text_of(one.operands.at(i + 1))));
    pinned.push_back(one);
    pinned.back().words.insert(pinned.back().words.begin() + 1, "rn");
    return pinned;
  });
  return is_certain;
}

}  // namespace lockstep::ptx
