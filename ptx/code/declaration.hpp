#pragma once

#include <lockstep/ptx/code/syntax.hpp>
#include <lockstep/ptx/code/tokens.hpp>

namespace lockstep::ptx {

/// The state space that a word such as "global" or "shared::cta" names, if it names one.
std::optional<Space> space_named(std::string_view word);

/// Reads `.param .align 8 .b8 name[24]`, up to the end of the name and its sizes.
Variable read_variable(Tokens& tokens);
/// Reads a list of those in parentheses, if one follows.
std::vector<Variable> read_parameters(Tokens& tokens);
/// Reads the variables of one statement, with its semicolon. Their initial values are skipped.
std::vector<Variable> read_declaration(Tokens& tokens);

}  // namespace lockstep::ptx
