#pragma once

#include <lockstep/ptx/code/syntax.hpp>

namespace lockstep::ptx {

/// Adds what stands between the braces of a function. `files` are those of the module's `.file` directives.
/// Throws `NotSupported` for text that it cannot read.
void read_body(std::string_view text, const std::map<std::int64_t, std::string>& files, Function& function);

}  // namespace lockstep::ptx
