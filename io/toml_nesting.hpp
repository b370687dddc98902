#pragma once

#include <string>
#include <string_view>

namespace lockstep {

/// Throws `InputError`, naming `origin`, if brackets nest beyond the limit, or a dotted key has more parts
/// than that. The parser overflows the stack on a long enough key, so this comes first.
void require_shallow_toml(std::string_view text, const std::string& origin);

}  // namespace lockstep
