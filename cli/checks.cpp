#include <lockstep/bench/timing/choice.hpp>
#include <lockstep/cli/checks.hpp>
#include <lockstep/io/files.hpp>

namespace lockstep::cli {

void HashOptions::declare(CommandLine& line) {
  line.add({"--hashes", &file, "The hash file (default: profiles/hashes.json, or the built-in copy)", "FILE",
            Option::File::input});
}

std::filesystem::path HashOptions::path() const { return file.empty() ? "profiles/hashes.json" : file; }

RecordedHashes HashOptions::load(const Catalog& catalog, bool to_record) const {
  if (std::filesystem::exists(path()) || (!file.empty() && !to_record))
    return parse_hashes(read_text(path()), path());
  if (to_record || catalog.hashes.empty()) return {};
  return parse_hashes(catalog.hashes, "the built-in hash file");
}

VerifyRequest verify_request(const Invocation& call, const Registry& registry, RecordedHashes hashes,
                             bool long_accuracy_checks) {
  return {registry.select(call.options.strategies),
          [&registry](const Workload& workload) { return resolve_strategy(registry, auto_name, workload); },
          std::move(hashes), long_accuracy_checks, [&call](const std::string& line) { call.note(line); }};
}

}  // namespace lockstep::cli
