// The calls in a user's plan, as the nodes that they queue. These need a GPU.
#pragma once

#include <lockstep/capture/recording.hpp>

namespace lockstep::capture {

/// One segment for `segment`, in which each call for which `capture` returns nodes is replaced by them.
Segment with_nodes_of_calls(const Segment& segment,
                            const std::function<std::optional<Segment>(const Op&)>& capture);

/// A plan from the same `build` as the recorded one, whose calls know what the recording has shown.
Plan annotated(Plan plan, const Recording& recording);

/// The plan as `UserCode::relaunched` or `UserCode::split` asks for it. A call that cannot be
/// captured is refused by name for the first, with `NotSupported`, and stays for the second.
Plan with_captured_nodes(const Plan& plan, UserCode use);

}  // namespace lockstep::capture
