#include <array>
#include <set>

#include <boost/algorithm/string/split.hpp>
#include <fmt/format.h>

#include <lockstep/core/error.hpp>
#include <lockstep/ptx/code/body.hpp>
#include <lockstep/ptx/code/declaration.hpp>

namespace lockstep::ptx {
namespace {

constexpr int deepest_nesting = 32;

Operand read_operand(Tokens& tokens, int depth);

/// Up to and with the mark that ends them.
std::vector<Operand> read_operands(Tokens& tokens, std::string_view end, int depth) {
  if (depth > deepest_nesting) tokens.fail(fmt::format("'{}'", end));
  std::vector<Operand> operands;
  if (tokens.take(end)) return operands;
  do {
    operands.push_back(read_operand(tokens, depth));
    if (tokens.take("|"))
      operands.back() = {.kind = Operand::Kind::list,
                         .items = {operands.back(), read_operand(tokens, depth)},
                         .literal = "|"};
  } while (tokens.take(","));
  tokens.expect(end);
  return operands;
}

Operand read_operand(Tokens& tokens, int depth) {
  using enum Operand::Kind;
  if (tokens.take("{")) return {.kind = list, .items = read_operands(tokens, "}", depth + 1), .literal = "{"};
  if (tokens.take("(")) return {.kind = list, .items = read_operands(tokens, ")", depth + 1), .literal = "("};
  if (tokens.take("[")) {
    const std::vector<Operand> items = read_operands(tokens, "]", depth + 1);
    if (items.empty() || (items[0].kind != name && items[0].kind != number)) tokens.fail("an address");
    return {address, items[0].name, items[0].number, false, {items.begin() + 1, items.end()}};
  }
  const bool is_negated = tokens.take("!");
  const bool is_negative = tokens.take("-");
  const std::string_view word = tokens.peek();
  if (word.empty() ||
      (std::isalnum(static_cast<unsigned char>(word[0])) == 0 && word.find_first_of("%$_") != 0))
    tokens.fail("an operand");
  tokens.next();
  if (word == "WARP_SZ") return {.kind = number, .number = is_negative ? -32 : 32};
  if (std::isdigit(static_cast<unsigned char>(word[0])) != 0) {
    const std::optional<std::uint64_t> bits = bits_of(word);
    const std::string literal = (is_negated ? "!" : is_negative ? "-" : "") + std::string(word);
    if (!bits || is_negated || (is_negative && word.find_first_of("fFdD") == 1))
      return {.kind = real, .literal = literal};
    return {.kind = number,
            .number = static_cast<std::int64_t>(is_negative ? 0 - *bits : *bits),
            .literal = literal};
  }
  if (is_negative) tokens.fail("a number");
  const bool has_offset = tokens.take("+") || tokens.peek() == "-";
  return {name, std::string(word), has_offset ? tokens.integer() : 0, is_negated};
}

/// A line of a library's header would not help a user, so it takes the line that this was inlined into.
class SourceLines {
 public:
  explicit SourceLines(const std::map<std::int64_t, std::string>& files) : files_(files) {}

  /// Takes what follows `.loc`.
  void read(std::string_view text) {
    Tokens tokens(text);
    const Place place = read_place(tokens);
    const auto file = files_.find(place[0]);
    const std::string path = file != files_.end() ? file->second : "";
    current =
        path.empty() || place[1] == 0 ? "" : fmt::format("{}:{}", path.substr(path.rfind('/') + 1), place[1]);
    for (std::string_view word; is_of_a_library(path) && !(word = tokens.next()).empty();) {
      if (word == "inlined_at") current = lines_[read_place(tokens)];
    }
    lines_[place] = current;
  }

  std::string current;

 private:
  using Place = std::array<std::int64_t, 3>;  ///< the file, the line and the column

  static Place read_place(Tokens& tokens) { return {tokens.integer(), tokens.integer(), tokens.integer()}; }

  static bool is_of_a_library(const std::string& path) {
    return std::ranges::any_of(
        std::array{"-linux/include/", "/bin/../include/", "/usr/include/", "/include/c++/"},
        [&](const char* part) { return path.find(part) != std::string::npos; });
  }

  const std::map<std::int64_t, std::string>& files_;
  std::map<Place, std::string> lines_;
};

class BodyReader {
 public:
  BodyReader(std::string_view text, const std::map<std::int64_t, std::string>& files, Function& function)
      : tokens_(text), lines_(files), function_(function) {}

  void read() {
    while (!tokens_.peek().empty()) read_statement();
    // A branch may come before its label.
    for (std::size_t i = 0; i < scope_of_instruction_.size(); ++i) {
      rename(function_.instructions[i].guard, scope_of_instruction_[i]);
      for (Operand& operand : function_.instructions[i].operands) rename(operand, scope_of_instruction_[i]);
    }
    for (const auto& [table, scope] : scope_of_table_) {
      for (std::string& label : function_.branch_tables[table]) label = resolved(label, scope);
    }
  }

 private:
  struct Scope {
    std::size_t parent = 0;
    int depth = 0;
    std::set<std::string> names{};
  };

  void read_statement() {
    const std::string_view first = tokens_.peek();
    if (tokens_.take("{")) {
      if (scopes_[scope_].depth > deepest_nesting) tokens_.fail("'}'");
      scopes_.push_back({scope_, scopes_[scope_].depth + 1});
      scope_ = scopes_.size() - 1;
    } else if (tokens_.take("}")) {
      scope_ = scopes_[scope_].parent;
    } else if (tokens_.take(".loc")) {
      lines_.read(tokens_.rest_of_line());
    } else if (tokens_.take(".reg")) {
      read_registers();
    } else if (tokens_.take(".pragma")) {
      if (tokens_.peek() == "\"nounroll\"") function_.not_unrolled.push_back(function_.instructions.size());
      skip_statement();
    } else if (first.starts_with('.')) {
      for (Variable& variable : read_declaration(tokens_)) {
        variable.name = declare(variable.name);
        function_.variables.push_back(std::move(variable));
      }
    } else if (!tokens_.take(";")) {
      read_label_or_instruction();
    }
  }

  void skip_statement() {
    while (!tokens_.take(";")) {
      if (tokens_.next().empty()) tokens_.fail("';'");
    }
  }

  void read_registers() {
    constexpr std::int64_t most_in_a_block = 4096;
    std::string_view type;
    while (tokens_.peek().starts_with('.')) {
      if ((type = tokens_.next().substr(1)).starts_with('v'))
        throw NotSupported("its PTX has vector registers");
    }
    do {
      const std::string name(tokens_.next());
      if (!tokens_.take("<")) {
        function_.registers[declare(name)] = type;
        continue;
      }
      const std::int64_t count = tokens_.integer();
      if (scope_ > 0 && count > most_in_a_block)
        throw NotSupported("a block of its PTX has too many registers");
      if (scope_ == 0) function_.registers[name + "<>"] = type;
      for (std::int64_t i = 0; scope_ > 0 && i < count; ++i)
        function_.registers[declare(name + std::to_string(i))] = type;
      tokens_.expect(">");
    } while (tokens_.take(","));
    tokens_.expect(";");
  }

  void read_label_or_instruction() {
    Instruction instruction{.line = lines_.current, .index = static_cast<int>(function_.instructions.size())};
    if (tokens_.take("@")) instruction.guard = read_operand(tokens_, 0);
    const std::string word(tokens_.next());
    if (tokens_.take(":")) return read_label(declare(word));
    boost::split(instruction.words, word, [](char c) { return c == '.'; });
    while (tokens_.peek().starts_with('.')) instruction.words.emplace_back(tokens_.next().substr(1));
    instruction.operands = read_operands(tokens_, ";", 0);
    function_.instructions.push_back(std::move(instruction));
    scope_of_instruction_.push_back(scope_);
  }

  void read_label(const std::string& label) {
    if (tokens_.take(".callprototype") || tokens_.take(".calltargets")) return skip_statement();
    if (!tokens_.take(".branchtargets")) {
      function_.labels[label] = function_.instructions.size();
      return;
    }
    for (const Operand& target : read_operands(tokens_, ";", 0))
      function_.branch_tables[label].push_back(target.name);
    scope_of_table_[label] = scope_;
  }

  std::string declare(const std::string& name) {
    scopes_[scope_].names.insert(name);
    return resolved(name, scope_);
  }

  [[nodiscard]] std::string resolved(const std::string& name, std::size_t scope) const {
    while (scope > 0 && !scopes_[scope].names.contains(name)) scope = scopes_[scope].parent;
    return scope == 0 ? name : fmt::format("{}$in${}", name, scope);
  }

  void rename(Operand& operand, std::size_t scope) const {
    if (scope == 0) return;
    operand.name = resolved(operand.name, scope);
    for (Operand& item : operand.items) rename(item, scope);
  }

  Tokens tokens_;
  SourceLines lines_;
  Function& function_;
  std::vector<Scope> scopes_{1};
  std::size_t scope_ = 0;
  std::vector<std::size_t> scope_of_instruction_;
  std::map<std::string, std::size_t> scope_of_table_;
};

}  // namespace

void read_body(std::string_view text, const std::map<std::int64_t, std::string>& files, Function& function) {
  BodyReader(text, files, function).read();
}

}  // namespace lockstep::ptx
