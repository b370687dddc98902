#include <lockstep/ptx/code/body.hpp>
#include <lockstep/ptx/code/declaration.hpp>
#include <lockstep/ptx/code/module.hpp>

namespace lockstep::ptx {
namespace {

/// Skips directives such as `.maxntid 256`. Nothing for a mere declaration.
std::optional<std::string_view> take_body(Tokens& tokens) {
  for (std::string_view token; (token = tokens.next()) != ";";) {
    if (token.empty()) tokens.fail("'{'");
    if (token == "{") return tokens.rest_of_block();
    if (token == ".pragma") {
      tokens.next();
      tokens.expect(";");
    }
  }
  return std::nullopt;
}

}  // namespace

Module::Module(std::string text, std::string machine_code)
    : cubin(std::move(machine_code)), text_(std::move(text)) {
  Tokens tokens(text_);
  for (std::string_view first; !(first = tokens.peek()).empty();) {
    if (tokens.take(".visible") || tokens.take(".weak") || tokens.take(".extern") || tokens.take(".common"))
      continue;
    if (tokens.take(".version") || tokens.take(".target")) {
      tokens.rest_of_line();
    } else if (tokens.take(".address_size")) {
      tokens.expect("64");
    } else if (tokens.take(".file")) {
      const std::int64_t number = tokens.integer();
      const std::string_view quoted = tokens.next();
      if (quoted.size() > 2) files_[number] = quoted.substr(1, quoted.size() - 2);
      tokens.rest_of_line();
    } else if (tokens.take(".section") || tokens.take(".alias") || first == ".pragma") {
      if (tokens.take(".pragma")) tokens.next();
      take_body(tokens);
    } else if (tokens.take(".entry") || tokens.take(".func")) {
      Function heading{.results = read_parameters(tokens)};
      heading.name = tokens.next();
      heading.parameters = read_parameters(tokens);
      const char* const directives = tokens.rest().data();
      const std::optional<std::string_view> body = take_body(tokens);
      if (body) heading.directives = {directives, body->data() - 1};
      if (body && first == ".entry") kernels_.push_back(heading.name);
      if (body) functions_[heading.name] = {heading, *body};
    } else {
      if (!first.starts_with('.')) tokens.fail("a directive");
      for (Variable& variable : read_declaration(tokens)) {
        declarations_[variable.name] = {first.data(), tokens.rest().data()};
        variables_.push_back(std::move(variable));
      }
    }
  }
}

std::optional<Function> Module::function(const std::string& symbol) const {
  const auto found = functions_.find(symbol);
  if (found == functions_.end()) return std::nullopt;
  Function function = found->second.heading;
  read_body(found->second.body, files_, function);
  return function;
}

}  // namespace lockstep::ptx
