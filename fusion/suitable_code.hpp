#pragma once

#include <lockstep/fusion/operation.hpp>

namespace lockstep::fusion {

/// Gives a lesser role to each operation whose PTX does not suit the one that it has, with the reason.
void demote_unsuitable_code(std::vector<Operation>& operations, int architecture);

}  // namespace lockstep::fusion
