// What `verify` and `bench` share: the hash file, and the request to verify.
#pragma once

#include <lockstep/cli/case_options.hpp>
#include <lockstep/verify/suite.hpp>

namespace lockstep::cli {

struct HashOptions {
  std::string file;

  void declare(CommandLine& line);
  [[nodiscard]] std::filesystem::path path() const;
  /// The file of --hashes; else profiles/hashes.json, if it is there; else the copy that was compiled in. To
  /// record, it is the file or nothing.
  [[nodiscard]] RecordedHashes load(const Catalog& catalog, bool to_record = false) const;
};

VerifyRequest verify_request(const Invocation& call, const Registry& registry, RecordedHashes hashes,
                             bool long_accuracy_checks);

}  // namespace lockstep::cli
