// Runs as much of a body as is known before the launch: it folds integers, decides branches and unrolls
// loops.
#pragma once

#include <lockstep/ptx/rewrite/known_registers.hpp>

namespace lockstep::ptx {

/// What takes the place of a load or a store, which has no guard, if anything does. That is evaluated in its
/// turn, but not redirected again. `body` declares the registers of both. Accesses to shared memory, and
/// loads with
/// `.nc`, stay as they are.
using Redirect = std::function<std::optional<Instructions>(const Instruction& access,
                                                           const KnownRegisters& registers, Body& body)>;

/// Throws `NotSupported` if a value that has an origin is used for anything but to compute, load and store.
Body evaluated(Body body, std::span<const Symbol> symbols, const Redirect& redirect);

}  // namespace lockstep::ptx
