#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <lockstep/core/error.hpp>
#include <lockstep/verify/hash_file.hpp>

namespace lockstep {
namespace {

constexpr int format_version = 1;

}  // namespace

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RecordedHash, fingerprint, steps, state_hash, strategy, device)

RecordedHashes parse_hashes(std::string_view json, const std::string& origin) {
  try {
    const auto root = nlohmann::json::parse(json);
    if (const int version = root.at("format_version"); version != format_version) {
      throw InputError(
          fmt::format("{} has format_version {}; this release reads {}", origin, version, format_version));
    }
    return root.at("cases").get<RecordedHashes>();
  } catch (const nlohmann::json::exception& error) {
    throw InputError(fmt::format("{} is not a hash file: {}", origin, error.what()));
  }
}

std::string to_json(const RecordedHashes& hashes) {
  const nlohmann::json root{{"format_version", format_version}, {"cases", hashes}};
  return root.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
}

}  // namespace lockstep
