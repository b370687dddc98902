// From PTX to a `Program`, in three passes. Each throws `NotSupported` for code that it does not understand.
#pragma once

#include <lockstep/ptx/code/module.hpp>
#include <lockstep/ptx/threads/program.hpp>

namespace lockstep::ptx {

/// The kernel as statements, with its calls inlined. It fills in all of `program` but its blocks.
std::vector<Statement> lower(const Module& module, const Function& kernel, Program& program);

/// The statements that an access depends on, as blocks in any order, of which the first is the entry.
std::vector<Block> slice(std::vector<Statement> statements, int registers);

/// Puts the blocks in order and finds their loops. Registers that are never live together become one.
void arrange(std::vector<Block> blocks, Program& program);

}  // namespace lockstep::ptx
