#include <map>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <lockstep/core/error.hpp>
#include <lockstep/io/files.hpp>
#include <lockstep/io/json_nesting.hpp>
#include <lockstep/io/output_file.hpp>
#include <lockstep/run/sweep_index.hpp>

namespace lockstep {
namespace {

using Json = nlohmann::ordered_json;

constexpr int format_version = 1;

}  // namespace

std::filesystem::path index_file(const std::filesystem::path& folder) { return folder / "index.json"; }

std::vector<SweepEntry> read_index(const std::filesystem::path& folder) {
  const std::string file = index_file(folder);
  const std::string text = read_text(file);
  require_shallow_json(text, file);
  try {
    const Json root = Json::parse(text);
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

SweepIndex::SweepIndex(std::filesystem::path folder, std::vector<SweepEntry> entries)
    : folder_(std::move(folder)), entries_(std::move(entries)), was_finished_(entries_.size()) {
  merge_and_write();
}

void SweepIndex::record(std::size_t entry, const std::optional<std::string>& failure) {
  constexpr double largest_share_of_time = 0.05;
  entries_.at(entry).status = failure ? "failed" : "finished";
  entries_[entry].error = failure.value_or("");
  has_news_ = true;
  if (largest_share_of_time * since_save_.seconds() >= seconds_to_save_) save();
}

void SweepIndex::save() {
  if (has_news_) merge_and_write();
}

void SweepIndex::merge_and_write() {
  constexpr double patience = 600;  // thousands of processes may start together
  TextOutput out({index_file(folder_), FileKind::sweep_index, IfExists::resume}, patience);
  const Stopwatch saving;
  std::map<std::string, SweepEntry> known;
  if (std::filesystem::exists(index_file(folder_)) && !std::filesystem::is_empty(index_file(folder_))) {
    for (const SweepEntry& entry : read_index(folder_)) known.emplace(entry.file, entry);
  }
  Json points = Json::array();
  for (std::size_t i = 0; i < entries_.size(); ++i) {
    const SweepEntry& own = entries_[i];
    const auto old = known.find(own.file);
    const bool is_known = old != known.end() && old->second.fingerprint == own.fingerprint;
    // A point that failed here because another process had its file may have been finished by that one since.
    const bool newly_finished = is_known && old->second.status == "finished" && !was_finished_[i];
    const SweepEntry& entry = newly_finished || (is_known && own.status == "pending") ? old->second : own;
    was_finished_[i] = entry.status == "finished";
    Json settings = Json::object();
    for (const auto& [key, value] : entry.point.settings) settings[key] = value;
    points.push_back({{"settings", settings},
                      {"file", entry.file},
                      {"fingerprint", entry.fingerprint},
                      {"status", entry.status},
                      {"error", entry.error}});
  }
  out.append(Json{{"format_version", format_version}, {"points", std::move(points)}}.dump(
                 1, ' ', false, Json::error_handler_t::replace) +
             "\n");
  out.commit();
  for (SweepEntry& entry : entries_) {
    if (entry.status == "failed")
      entry = {entry.point, entry.file, entry.fingerprint};  // another process may yet finish it
  }
  has_news_ = false;
  seconds_to_save_ = saving.seconds();
  since_save_ = {};
}

}  // namespace lockstep
