#include <lockstep/core/support/process.hpp>
#include <lockstep/tests/ptx/compiled.hpp>

namespace lockstep::test {

std::string output_of_nvcc(const std::string& source, Words options) {
  constexpr double most_seconds = 1200;
  write_text("kernels.cu", source);
  options.insert(options.begin(), {LOCKSTEP_NVCC, "-std=c++17", "-w", "-o", "kernels.out"});
  if (!std::string_view(LOCKSTEP_NVCC_HOST).empty()) options.emplace_back("-ccbin=" LOCKSTEP_NVCC_HOST);
  options.emplace_back("kernels.cu");
  const ChildProcess nvcc(options, ".");
  if (nvcc.wait(most_seconds).value().status != 0) throw std::runtime_error(nvcc.output());
  std::ostringstream bytes;
  bytes << std::ifstream("kernels.out", std::ios::binary).rdbuf();
  return bytes.str();
}

void CompiledTest::compile(const std::string& source, const Words& options) {
  Words all = options;
  all.emplace_back("-ptx");
  module = std::make_shared<ptx::Module>(output_of_nvcc(source, all));
}

}  // namespace lockstep::test
