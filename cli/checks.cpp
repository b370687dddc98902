#include <set>

#include <fmt/format.h>

#include <lockstep/bench/timing/choice.hpp>
#include <lockstep/cli/checks.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/io/files.hpp>
#include <lockstep/io/json_nesting.hpp>

namespace lockstep::cli {

void HashOptions::declare(CommandLine& line) {
  line.add({"--hashes", &file, "The hash file (default: profiles/hashes.json, or the built-in copy)", "FILE",
            Option::File::input});
}

std::filesystem::path HashOptions::path() const { return file.empty() ? "profiles/hashes.json" : file; }

RecordedHashes HashOptions::load(const Catalog& catalog, bool to_record) const {
  if (std::filesystem::exists(path()) || (!file.empty() && !to_record)) {
    const std::string json = read_text(path());
    require_shallow_json(json, path());
    return parse_hashes(json, path());
  }
  if (to_record || catalog.hashes.empty()) return {};
  return parse_hashes(catalog.hashes, "the built-in hash file");
}

void RowOptions::declare(CommandLine& line) {
  line.add({.names = "--cache",
            .variable = &caches,
            .help = "The state of the last-level cache (default: warm)",
            .commas = true,
            .choices = {"warm", "cold"}});
  line.add({"--rows", &file, "Time only the rows that this file of --inconclusive names", "FILE",
            Option::File::input});
}

void RowOptions::check() const {
  if (std::set(caches.begin(), caches.end()).size() != caches.size())
    throw InputError("--cache lists the same cache state twice");
}

std::string file_for_device(const std::string& file, int device) {
  if (file.empty()) return file;
  std::filesystem::path path = file;
  return path.replace_filename(
      fmt::format("{}.{}{}", path.stem().string(), device, path.extension().string()));
}

VerifyRequest verify_request(const Invocation& call, const Registry& registry, RecordedHashes hashes,
                             VerifyRequest::Depth depth) {
  return {registry.select(call.options.strategies),
          [&registry](const Workload& workload, const std::vector<std::string>& names) {
            return resolve_strategy(registry, names, workload);
          },
          std::move(hashes), depth, [&call](const std::string& line) { call.note(line); }};
}

}  // namespace lockstep::cli
