// State hashes, recorded on one machine and checked on others.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

namespace lockstep {

struct RecordedHash {
  std::string fingerprint;  ///< of the case; the hash says nothing about any other
  std::int64_t steps = 0;
  std::string state_hash;
  std::string strategy;
  std::string device;
};

/// By the name of the case.
using RecordedHashes = std::map<std::string, RecordedHash>;

/// Throws `InputError`, naming `origin`, for anything but a hash file.
RecordedHashes parse_hashes(std::string_view json, const std::string& origin);
std::string to_json(const RecordedHashes& hashes);

}  // namespace lockstep
