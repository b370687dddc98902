#include <lockstep/ptx/code/declaration.hpp>

namespace lockstep::ptx {
namespace {

/// A variable without a name, whose size is that of one element.
Variable read_directives(Tokens& tokens) {
  Variable element{"", Space::generic, 1};
  while (tokens.peek().starts_with('.')) {
    const std::string_view word = tokens.next().substr(1);
    // The second space of a parameter is the one that it points into.
    if (element.space == Space::generic) element.space = space_named(word).value_or(Space::generic);
    if (word == "align") element.alignment = tokens.integer();
    if (word == "attribute") {
      while (!tokens.take(")")) {
        if (tokens.next().empty()) tokens.fail("')'");
      }
    }
    if (word == "v2" || word == "v4") element.bytes *= word[1] - '0';
    element.bytes *= std::max(bytes_of_type(word), 1);
  }
  element.alignment = std::max(element.alignment, element.bytes);
  return element;
}

Variable read_name_and_sizes(Tokens& tokens, Variable variable) {
  constexpr std::uint64_t most_bytes = std::uint64_t{1} << 38U;
  variable.name = tokens.next();
  if (variable.name.empty()) tokens.fail("a name");
  while (tokens.take("[")) {
    variable.is_array = true;
    const auto count = static_cast<std::uint64_t>(tokens.peek() == "]" ? 0 : tokens.integer());
    if (__builtin_mul_overflow(variable.bytes, count, &variable.bytes) || variable.bytes > most_bytes)
      tokens.fail("a possible size");
    tokens.expect("]");
  }
  return variable;
}

}  // namespace

std::optional<Space> space_named(std::string_view word) {
  static const std::map<std::string_view, Space> spaces{{"global", Space::global},
                                                        {"const", Space::constant},
                                                        {"shared", Space::shared},
                                                        {"local", Space::local},
                                                        {"param", Space::parameter}};
  const auto found = spaces.find(word.substr(0, word.find("::")));
  return found != spaces.end() ? std::optional(found->second) : std::nullopt;
}

Variable read_variable(Tokens& tokens) { return read_name_and_sizes(tokens, read_directives(tokens)); }

std::vector<Variable> read_parameters(Tokens& tokens) {
  std::vector<Variable> parameters;
  if (!tokens.take("(") || tokens.take(")")) return parameters;
  do {
    parameters.push_back(read_variable(tokens));
  } while (tokens.take(","));
  tokens.expect(")");
  return parameters;
}

std::vector<Variable> read_declaration(Tokens& tokens) {
  const Variable element = read_directives(tokens);
  std::vector<Variable> variables;
  do {
    variables.push_back(read_name_and_sizes(tokens, element));
    if (!tokens.take("=")) continue;
    while (tokens.peek() != ";" && tokens.peek() != ",") {
      const std::string_view token = tokens.next();
      if (token.empty()) tokens.fail("';'");
      if (token == "{") tokens.rest_of_block();
    }
  } while (tokens.take(","));
  tokens.expect(";");
  return variables;
}

}  // namespace lockstep::ptx
