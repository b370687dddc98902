#include <map>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <lockstep/core/error.hpp>
#include <lockstep/io/files.hpp>
#include <lockstep/run/sweep_index.hpp>

namespace lockstep {
namespace {

using Json = nlohmann::ordered_json;

constexpr int format_version = 1;

}  // namespace

std::filesystem::path index_file(const std::filesystem::path& folder) { return folder / "index.json"; }

std::vector<SweepEntry> read_index(const std::filesystem::path& folder) {
  const std::string file = index_file(folder);
  try {
    const Json root = Json::parse(read_text(file));
    if (const int version = root.at("format_version"); version < 1 || version > format_version)
      throw InputError(fmt::format("{} has format_version {}; this release reads up to {}", file, version,
                                   format_version));
    std::vector<SweepEntry> entries;
    for (const Json& json : root.at("points")) {
      entries.push_back({{}, json.at("file"), json.at("fingerprint"), json.at("status"), json.at("error")});
      for (const auto& setting : json.at("settings").items())
        entries.back().point.settings.emplace_back(setting.key(), setting.value());
    }
    if (entries.empty()) throw InputError(file + " lists no point");
    return entries;
  } catch (const Json::exception& error) {
    throw InputError(fmt::format("{} is not the index of a sweep: {}", file, error.what()));
  }
}

void update_index(const std::filesystem::path& folder, std::vector<SweepEntry> entries) {
  const FileLock lock(index_file(folder), FileLock::IfHeld::wait);
  std::map<std::string, SweepEntry> known;
  if (std::filesystem::exists(index_file(folder))) {
    for (const SweepEntry& entry : read_index(folder)) known.emplace(entry.file, entry);
  }
  Json points = Json::array();
  for (SweepEntry& entry : entries) {
    const auto old = known.find(entry.file);
    if (entry.status == "pending" && old != known.end() && old->second.fingerprint == entry.fingerprint)
      entry = old->second;
    Json settings = Json::object();
    for (const auto& [key, value] : entry.point.settings) settings[key] = value;
    points.push_back({{"settings", settings},
                      {"file", entry.file},
                      {"fingerprint", entry.fingerprint},
                      {"status", entry.status},
                      {"error", entry.error}});
  }
  write_text(index_file(folder), Json{{"format_version", format_version}, {"points", points}}.dump(
                                     1, ' ', false, Json::error_handler_t::replace) +
                                     "\n");
}

}  // namespace lockstep
