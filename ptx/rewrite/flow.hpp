// The flow of control and of values within a body.
#pragma once

#include <lockstep/ptx/rewrite/body.hpp>

namespace lockstep::ptx {

/// For each instruction, and for the end, those that are linked to it.
using Links = std::vector<std::vector<std::size_t>>;

/// A branch with a guard has its target first.
Links successors_in(const Body& body);
Links reversed(const Links& links);
/// It does not go on from `stop`.
std::vector<bool> reached_from(std::size_t first, const Links& links, std::size_t stop = SIZE_MAX);
void add_marks(std::vector<bool>& to, const std::vector<bool>& more);
/// For each instruction, the first that all ways from it to the end must pass; `SIZE_MAX` if none ends.
std::vector<std::size_t> joins_of(const Links& next);
/// Those that can be reached, each after all that lead to it other than round a loop.
std::vector<std::size_t> reverse_postorder(const Links& next);

void remove_unreachable_code(Body& body);

/// Whether some threads of a block may have ended, or be elsewhere, when others reach a barrier or a warp's
/// collective instruction.
bool may_meet_apart(const Body& body);
/// Whether a loop goes on until two floats are equal, which they may never be on other data.
bool loops_until_floats_are_equal(const Body& body);
/// Whether these registers, with offsets added, serve as the addresses of accesses and for nothing else.
bool only_gives_addresses(const Body& body, std::set<std::string> pointers);

}  // namespace lockstep::ptx
