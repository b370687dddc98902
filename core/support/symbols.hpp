#pragma once

#include <string>

namespace lockstep {

/// A kernel's symbol as its author would write it: demangled, without its parameters, and without template
/// arguments that would fill a line.
std::string kernel_name(const char* symbol);

}  // namespace lockstep
