#pragma once

#include <span>

#include <lockstep/core/field.hpp>

namespace lockstep {

/// From the states of several runs that should agree: a tolerance for each array that differs by no more than
/// rounding, written for C++ or for Python, and the arrays that differ by more.
std::string advice_on_scatter(std::span<const Fields> runs, bool in_python);

}  // namespace lockstep
