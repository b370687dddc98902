// How head's state is held to base's under a tolerance: base leads by a window of steps, and leaves its state
// in a file, and head follows.
#pragma once

#include <lockstep/bench/gate/protocol.hpp>

namespace lockstep {

/// Takes the request's `steps`, and writes the state and the other arrays to its `file`. The reply has the
/// `step` that it has reached, its `arrays` and its tolerance.
Message lead_window(Run& run, const Message& request);
/// For a request with that `file`, and that reply as its `lead`. The reply has the `difference`, which may be
/// empty.
Message follow_window(Run& run, const Message& request);

}  // namespace lockstep
