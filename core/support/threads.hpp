// Whether the program has threads besides this one.
#pragma once

#include <functional>

namespace lockstep {

/// Those that CUDA has started do not count, nor do those that were started within `not_the_programs`.
bool has_other_threads();
void not_the_programs(const std::function<void()>& work);

}  // namespace lockstep
