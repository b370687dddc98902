#pragma once

#include <lockstep/core/plan.hpp>

namespace lockstep::launch_cost {

/// In a chain each node waits for the one before it. In a fan all the others wait for the first.
enum class Form { chain, fan };
inline const std::vector<std::string> form_names{"chain", "fan"};

/// A node for each of `counts`. It sets its count to one more than that of the node that it waits for; the
/// first node follows the last of the pass before.
Segment ticks(Form form, const Array<double>& counts);

}  // namespace lockstep::launch_cost
