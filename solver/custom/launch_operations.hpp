// The calls in a user's plan, as the nodes that they queue. These need a GPU.
#pragma once

#include <lockstep/core/plan.hpp>
#include <lockstep/core/target.hpp>

namespace lockstep::custom {

/// One segment for `segment`, in which each call for which `capture` returns nodes is replaced by them.
Segment with_nodes_of_calls(const Segment& segment,
                            const std::function<std::optional<Segment>(const Op&)>& capture);

/// The plan as `ForeignCode::relaunched` or `ForeignCode::itemized` asks for it. A call that cannot be
/// captured is refused by name for the first, with `NotSupported`, and stays for the second.
Plan with_captured_nodes(const Plan& plan, ForeignCode use);

}  // namespace lockstep::custom
