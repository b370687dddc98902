#include <cstring>
#include <sstream>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <lockstep/core/cuda/device.hpp>
#include <lockstep/core/cuda/nvtx.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/core/support/parallel.hpp>
#include <lockstep/core/support/sha256.hpp>
#include <lockstep/core/support/text.hpp>
#include <lockstep/fusion/compiler.hpp>
#include <lockstep/fusion/disk_cache.hpp>
#include <lockstep/fusion/memo.hpp>
#include <lockstep/fusion/toolkit.hpp>

namespace lockstep::fusion {
namespace {

std::uint64_t number_at(const unsigned char* bytes) {
  std::uint64_t number = 0;
  std::memcpy(&number, bytes, sizeof number);
  return number;
}

/// cmake/fuse.cmake has the layout.
std::vector<std::string_view> fatbins_of(const unsigned char* archive) {
  std::vector<std::string_view> fatbins;
  for (const unsigned char* item = archive + 16; number_at(item) != 0;
       item += 16 + (number_at(item) + 15) / 16 * 16)
    fatbins.emplace_back(reinterpret_cast<const char*>(item + 16), number_at(item));
  return fatbins;
}

int architecture_of(const Source& source, int wanted) {
  int architecture = 75;
  for (const unsigned char* archive : source.archives)
    architecture = std::max(architecture, static_cast<int>(number_at(archive)));
  return wanted != 0 ? wanted : architecture;
}

Compiled compile_now(const Source& source, int architecture) try {
  const NvtxRange range("compile");
  const std::string ptx = ptx_of(source, architecture);
  Compiled compiled{facts_of(ptx)};
  if (compiled.ptx.local_bytes <= Compiled::most_local_bytes && !compiled.ptx.uses_variables &&
      !compiled.ptx.uses_block_index)
    compiled.cubin = assemble(ptx, architecture_of(source, architecture));
  return compiled;
} catch (const CompileError& error) {
  const std::string log = trimmed(error.what());
  return {.failure = log.substr(0, log.find('\n'))};
}

Compiled from_disk_or_now(const std::string& key, const Source& source, int architecture) {
  Compiled compiled;
  if (const auto cached = read_cached(key)) {
    PtxFacts& ptx = compiled.ptx;
    std::istringstream(cached->substr(0, cached->find('\n'))) >> ptx.bytes >> ptx.local_bytes >>
        ptx.uses_variables >> ptx.uses_block_index;
    compiled.cubin = cached->substr(cached->find('\n') + 1);
    return compiled;
  }
  compiled = compile_now(source, architecture);
  // A failure may be the machine's, as when memory runs out.
  if (compiled.failure.empty())
    write_cached(key,
                 fmt::format("{} {} {:d} {:d}\n{}", compiled.ptx.bytes, compiled.ptx.local_bytes,
                             compiled.ptx.uses_variables, compiled.ptx.uses_block_index, compiled.cubin));
  return compiled;
}

}  // namespace

std::string key_of(const Source& source, int architecture) {
  static Memo<const unsigned char*, std::string> archive_hashes;
  std::string rest = fmt::format("sm_{} CUDA {} {}", architecture_of(source, architecture), toolkit_version(),
                                 fmt::join(link_options, " "));
  for (const unsigned char* archive : source.archives) {
    rest += archive_hashes.get(archive, [&] {
      Sha256 hash;
      for (const std::string_view fatbin : fatbins_of(archive)) hash.add(std::as_bytes(std::span(fatbin)));
      return hash.finish();
    });
  }
  return Sha256().add(std::as_bytes(std::span(source.text))).add(std::as_bytes(std::span(rest))).finish();
}

std::string ptx_of(const Source& source, int architecture) {
  std::vector<std::string_view> fatbins;
  for (const unsigned char* archive : source.archives) {
    for (const std::string_view fatbin : fatbins_of(archive)) fatbins.push_back(fatbin);
  }
  return link(source.text, fatbins, architecture_of(source, architecture));
}

std::vector<const Compiled*> compile(const std::vector<Source>& sources, int architecture) {
  static Memo<std::string, Compiled> known;
  std::vector<const Compiled*> results(sources.size());
  parallel_for(std::ssize(sources), cpu_threads(), [&](std::int64_t i, int /*thread*/) {
    const std::string key = key_of(sources[i], architecture);
    results[i] = &known.get(key, [&] { return from_disk_or_now(key, sources[i], architecture); });
  });
  return results;
}

const void* load(const Compiled& compiled) {
  static Memo<const Compiled*, const void*> loaded;
  return loaded.get(&compiled, [&] { return load_kernel(compiled.cubin); });
}

}  // namespace lockstep::fusion
