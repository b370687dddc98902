#pragma once

#include <string>

#include <lockstep/core/plan.hpp>

namespace lockstep {

/// The plan in Graphviz's DOT language, with one box around each segment.
std::string to_dot(const Plan& plan, const std::string& title);

}  // namespace lockstep
