// Compiles the CUDA source of a test's kernels, without a GPU.
#pragma once

#include <string>
#include <vector>

namespace lockstep::test {

struct Compilation {
  std::string ptx, cubin;
};

/// Throws `Error` with the log.
Compilation compile_source(const std::string& source, const std::vector<const char*>& options);

}  // namespace lockstep::test
