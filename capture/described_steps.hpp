// Launches and plans, in the terms of an analysis of their code.
#pragma once

#include <lockstep/capture/recording.hpp>
#include <lockstep/ptx/analysis.hpp>

namespace lockstep::capture {

/// `code` with the sizes and the arguments of one launch.
ptx::Launch as_launched(ptx::Launch code, const Dimensions& dimensions,
                        const std::array<unsigned, 3>& cluster, std::span<const KernelParameter> parameters,
                        const std::string& arguments);

std::vector<ptx::Operation> described(const Step& step);
/// It adds the arrays that the operations name to `memory`.
std::vector<ptx::Operation> described(const Segment& segment, ptx::Memory& memory);

/// Equal for two steps if they have the same accesses in the same order.
std::string key_of(const std::vector<ptx::Operation>& step);

/// Adds the first step with each key. Returns how many of `steps` those stand for, which is all of them
/// unless very many differ. `first_number` is that of the first.
std::int64_t add_distinct_steps(const Steps& steps, std::int64_t first_number, ptx::Steps& to);

/// With 0 in every byte of the arguments that its kernel's code never uses.
Step without_unused_bytes(Step step);

}  // namespace lockstep::capture
