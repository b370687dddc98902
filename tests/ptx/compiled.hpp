// Kernels that a test compiles as it runs.
#pragma once

#include <lockstep/capture/launch.hpp>
#include <lockstep/ptx/analysis.hpp>
#include <lockstep/tests/support/command_test.hpp>

namespace lockstep::test {

/// Runs nvcc on the source, as kernels.cu in the current folder, and returns the file that it makes.
std::string output_of_nvcc(const std::string& source, Words options);

class CompiledTest : public CommandTest {
 protected:
  /// Give the kernels C names.
  void compile(const std::string& source, const Words& options = {"-arch=sm_90", "-lineinfo"});

  /// Of blocks with 256 threads.
  template <class... Arguments>
  [[nodiscard]] ptx::Launch launch(const std::string& name, std::uint32_t blocks,
                                   const Arguments&... arguments) const {
    return {kernels_.emplace_back(ptx::Kernel::read(module, name)),
            {blocks, 1, 1, 256, 1, 1},
            {std::string(reinterpret_cast<const char*>(&arguments), sizeof arguments)...}};
  }

  std::shared_ptr<ptx::Module> module;

 private:
  mutable std::vector<std::shared_ptr<const ptx::Kernel>> kernels_;  ///< which accesses point into
};

}  // namespace lockstep::test
