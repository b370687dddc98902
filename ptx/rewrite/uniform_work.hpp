// Work that is the same for all threads, and can be done once.
#pragma once

#include <lockstep/ptx/rewrite/body.hpp>

namespace lockstep::ptx {

/// It stands among registers for all that is loaded with `.nc`.
inline constexpr const char* read_only_memory = "read-only memory";

/// Takes out of `body` the costly arithmetic that depends only on the `fixed` registers. The result leaves
/// its values in registers whose names start with `prefix`, and which it adds to `declared` with their types.
Body hoist_uniform_work(Body& body, const std::set<std::string>& fixed, const std::string& prefix,
                        std::map<std::string, std::string>& declared);

/// Whether it takes many instructions of the machine, or more for some operands than for others.
bool is_costly(const Instruction& instruction);

}  // namespace lockstep::ptx
