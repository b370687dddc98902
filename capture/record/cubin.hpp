#pragma once

#include <set>
#include <string>
#include <vector>

namespace lockstep::record {

/// What the symbol table of a cubin, which is an ELF file, says.
struct CubinSymbols {
  /// It finds none in bytes that are no such file.
  explicit CubinSymbols(std::string_view cubin);

  std::set<std::string, std::less<>> functions;
  std::vector<std::string> variables;  ///< `__device__`, `__managed__` and `__constant__`
  bool uses_heap = false, has_virtual_functions = false;
};

}  // namespace lockstep::record
