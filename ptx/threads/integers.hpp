#pragma once

#include <lockstep/ptx/threads/value.hpp>

namespace lockstep::ptx {

/// An operation of two integers, each a constant or listed. It is unknown if any thread divides by zero.
Value computed(Statement::Kind kind, Statement::Type type, const Value& a, const Value& b);

}  // namespace lockstep::ptx
