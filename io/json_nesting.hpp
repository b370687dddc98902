#pragma once

#include <string>
#include <string_view>

namespace lockstep {

/// Throws `InputError`, naming `origin`, if lists and objects nest beyond the limit. Copying or printing such
/// a value would overflow the stack, so it comes before every parse of a user's file.
void require_shallow_json(std::string_view text, const std::string& origin);

}  // namespace lockstep
