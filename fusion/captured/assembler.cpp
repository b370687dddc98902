#include <lockstep/core/cuda/device.hpp>
#include <lockstep/core/support/text.hpp>
#include <lockstep/fusion/captured/assembler.hpp>
#include <lockstep/fusion/disk_cache.hpp>
#include <lockstep/fusion/memo.hpp>
#include <lockstep/fusion/toolkit.hpp>

namespace lockstep::captured {
namespace {

using Tool = std::string (*)(const std::string& ptx, int architecture);

std::string through_cache(const char* name, Tool tool, const std::string& ptx, int architecture) try {
  const int toolkit = toolkit_version();
  const char* version = toolkit >= 13000 ? "9.0" : toolkit >= 12090 ? "8.8" : "8.7";
  const std::string module =
      fmt::format(".version {}\n.target sm_{}\n.address_size 64\n{}", version, architecture, ptx);
  const std::string key = fusion::key_of_text(fmt::format("{} {}\n{}", name, toolkit, module));
  if (std::optional<std::string> known = fusion::read_cached(key)) return std::move(*known);
  std::string result = tool(module, architecture);
  fusion::write_cached(key, result);
  return result;
} catch (const fusion::CompileError& error) {
  const std::string log = trimmed(error.what());
  throw NotSupported("its code does not compile: " + log.substr(0, log.find('\n')));
}

}  // namespace

std::shared_ptr<const ptx::Editable> editable(const std::shared_ptr<const ptx::Kernel>& kernel,
                                              int architecture) {
  using Result = std::pair<std::shared_ptr<const ptx::Editable>, std::string>;
  static fusion::Memo<std::pair<std::shared_ptr<const ptx::Kernel>, int>, Result> known;
  const auto& [code, failure] = known.get({kernel, architecture}, [&]() -> Result {
    try {
      return {std::make_shared<const ptx::Editable>(*kernel,
                                                    [&](const std::string& ptx) {
                                                      return through_cache("listing", fusion::disassemble,
                                                                           ptx, architecture);
                                                    }),
              ""};
    } catch (const NotSupported& reason) {
      return {nullptr, reason.what()};
    }
  });
  if (!code) throw NotSupported(failure);
  return code;
}

std::string cubin_of(const std::string& ptx, int architecture) {
  return through_cache("cubin", fusion::assemble, ptx, architecture);
}

const void* entry_of(const std::string& cubin) {
  static fusion::Memo<std::string, const void*> loaded;
  return loaded.get(cubin, [&] { return fusion::load_kernel(cubin); });
}

}  // namespace lockstep::captured
