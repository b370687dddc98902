// What `verify`, `bench` and `gate` share: the hash file, the choice of rows, and the request to verify.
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

struct RowOptions {
  std::vector<std::string> caches{"warm"};
  std::string file;

  void declare(CommandLine& line);
  void check() const;
};

/// Under --device all, x.json becomes x.0.json and so on. An empty name stays empty.
std::string file_for_device(const std::string& file, int device);

VerifyRequest verify_request(const Invocation& call, const Registry& registry, RecordedHashes hashes,
                             VerifyRequest::Depth depth);

}  // namespace lockstep::cli
