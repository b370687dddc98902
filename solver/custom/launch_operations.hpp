// What captures show of the calls in a user's plan. These need a GPU.
#pragma once

#include <lockstep/core/plan.hpp>

namespace lockstep::custom {

/// For each call of a plan, in order; nothing for one that cannot be captured.
using CallContents = std::vector<std::optional<Call::Contents>>;

CallContents contents_of_calls(const Plan& plan);
/// The same plan, whose calls know their contents.
Plan with_contents(const Plan& plan, const CallContents& contents);

/// The same plan, with the nodes of each call in its place. A call that cannot be captured stays, or if
/// `must_capture` is refused by name, with `NotSupported`.
Plan with_captured_nodes(const Plan& plan, bool must_capture);

}  // namespace lockstep::custom
