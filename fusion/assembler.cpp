#include <cmath>
#include <filesystem>

#include <boost/algorithm/string.hpp>
#include <fmt/ranges.h>
#include <sys/mman.h>

#include <lockstep/core/cuda/device.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/core/support/process.hpp>
#include <lockstep/core/support/sha256.hpp>
#include <lockstep/core/support/text.hpp>
#include <lockstep/fusion/assembler.hpp>
#include <lockstep/fusion/disk_cache.hpp>
#include <lockstep/fusion/memo.hpp>

#if LOCKSTEP_CUDA
#include <lockstep/core/cuda/check.hpp>
#endif

namespace lockstep::fusion {
namespace {

std::string with_heading(const std::string& ptx, int architecture) {
  const int toolkit = toolkit_version();
  return fmt::format(".version {}\n.target sm_{}\n.address_size 64\n{}",
                     toolkit >= 13000   ? "9.0"
                     : toolkit >= 12090 ? "8.8"
                                        : "8.7",
                     architecture, ptx);
}

/// That of the toolkit which Lockstep was built with is most likely to have compiled the program.
std::string path_of(const std::string& program) {
  const char *home = std::getenv("CUDA_HOME"), *path = std::getenv("PATH");
  std::vector<std::string> folders;
  boost::split(folders,
               fmt::format("{}:{}/bin:{}", LOCKSTEP_TOOLKIT_PROGRAMS,
                           home != nullptr ? home : "/usr/local/cuda", path != nullptr ? path : ""),
               boost::is_any_of(":"));
  for (const std::filesystem::path folder : folders) {
    if (!folder.empty() && access((folder / program).c_str(), X_OK) == 0) return folder / program;
  }
  throw NotSupported(
      fmt::format("it takes {}, which is not on PATH; install that part of the CUDA toolkit", program));
}

/// Runs a program of the toolkit on a file in memory.
std::string output_of(std::vector<std::string> command, const std::string& input) {
  const std::string program = std::exchange(command[0], path_of(command[0]));
  const Descriptor file(memfd_create("input", MFD_CLOEXEC));
  if (write(file.get(), input.data(), input.size()) != std::ssize(input))
    throw EnvironmentError("there is no memory for the input of " + program);
  command.push_back(fmt::format("/dev/fd/{}", ChildProcess::passed_descriptor));
  const ChildProcess child(command, ".", file);
  if (const ChildProcess::End end = child.wait(HUGE_VAL).value(); end.status != 0 || end.signal != 0)
    throw NotSupported(fmt::format("{} {}: {}", program, end.describe(),
                                   trimmed(child.output().substr(0, child.output().find('\n')))));
  return child.output();
}

std::string cached_output_of(const std::vector<std::string>& command, const std::string& input) {
  const std::string key =
      sha256_of(fmt::format("{} {}\n{}", fmt::join(command, " "), toolkit_version(), input));
  if (std::optional<std::string> known = read_cached(key)) return std::move(*known);
  std::string result = output_of(command, input);
  write_cached(key, result);
  return result;
}

/// As a whole program, in which calls cost less than in code that will be linked.
std::string assembled(const std::string& ptx, int architecture, std::vector<std::string> options) {
  options.insert(options.begin(),
                 {"ptxas", fmt::format("-arch=sm_{}", architecture), "-w", "-o", "/proc/self/fd/1"});
  return cached_output_of(options, with_heading(ptx, architecture));
}

}  // namespace

ptx::Toolkit toolkit_for(int architecture) {
  return {[=](const std::string& ptx, const std::string& option) {
            return assembled(ptx, architecture, {"-lineinfo", option});
          },
          [](const std::string& cubin) {
            return cached_output_of({"nvdisasm", "-c", "-g"}, cubin);
          }};
}

std::shared_ptr<const ptx::Editable> editable(const std::shared_ptr<const ptx::Kernel>& kernel,
                                              int architecture, ptx::Editable::Arguments form) {
  using Result = std::pair<std::shared_ptr<const ptx::Editable>, std::string>;
  static Memo<std::tuple<std::shared_ptr<const ptx::Kernel>, int, ptx::Editable::Arguments>, Result> known;
  const auto& [code, failure] = known.get({kernel, architecture, form}, [&]() -> Result {
    try {
      return {std::make_shared<const ptx::Editable>(
                  *kernel, architecture != 0 ? toolkit_for(architecture) : ptx::Toolkit(), form),
              ""};
    } catch (const NotSupported& reason) {
      return {nullptr, reason.what()};
    }
  });
  if (!code) throw NotSupported(failure);
  return code;
}

std::string cubin_of(const std::string& ptx, int architecture) {
  return assembled(ptx, architecture, {"--fmad=false"});
}

#if LOCKSTEP_CUDA && CUDART_VERSION >= 12080
std::optional<std::string> why_no_compiler() { return std::nullopt; }

const void* entry_of(const std::string& cubin) {
  static Memo<std::string, const void*> loaded;
  return loaded.get(cubin, [&] {
    cudaLibrary_t library = nullptr;
    cudaKernel_t kernel = nullptr;
    LOCKSTEP_CUDA_CHECK(
        cudaLibraryLoadData(&library, cubin.data(), nullptr, nullptr, 0, nullptr, nullptr, 0));
    LOCKSTEP_CUDA_CHECK(cudaLibraryGetKernel(&kernel, library, "fused"));
    return kernel;
  });
}
#else
std::optional<std::string> why_no_compiler() { return "it needs a build with CUDA 12.8 or later"; }
const void* entry_of(const std::string& /*cubin*/) { throw NotSupported(*why_no_compiler()); }
#endif

}  // namespace lockstep::fusion
