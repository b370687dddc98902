// Reads graphs and kernels through the driver alone, so that the injected recorder can too.
#pragma once

#include <string>
#include <vector>

#include <lockstep/capture/kernel_parameter.hpp>
#include <lockstep/core/cuda/driver.hpp>

namespace lockstep::capture {

struct FlatNode {
  CUgraphNode node;
  CUgraphNodeType type;
  std::vector<int> after;  ///< the earlier nodes that it waits for
  bool starts_early;       ///< by a programmatic edge from the node just before it, and no other
  CUgraphNode holder;      ///< the node of the outermost graph whose child graph has it, or null
};

/// The nodes in an order in which they can run. Child graphs are flattened, and empty nodes leave only their
/// edges.
std::vector<FlatNode> flatten(CUgraph graph);

/// Those of a kernel node that are not at their defaults.
std::vector<CUlaunchAttribute> attributes_of(CUgraphNode node);

const char* symbol_of(CUfunction function);
std::vector<KernelParameter> parameters_of(CUfunction function);
/// Puts each argument at its offset, with zeros between. A launch has either `pointers` or `extra`.
void pack_arguments(const std::vector<KernelParameter>& parameters, void** pointers, void** extra,
                    std::string& bytes);

}  // namespace lockstep::capture
