#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

#include <unistd.h>

#include <lockstep/core/support/sha256.hpp>
#include <lockstep/fusion/disk_cache.hpp>

namespace lockstep::fusion {
namespace {

/// Empty if there is none. No "." is appended: libstdc++ 12 crashes in `create_directories("x/.")` if another
/// writer makes x meanwhile.
std::filesystem::path cache_folder() {
  for (const auto& [variable, below] :
       {std::pair{"LOCKSTEP_CACHE_DIR", ""}, {"XDG_CACHE_HOME", "lockstep"}, {"HOME", ".cache/lockstep"}}) {
    const char* value = std::getenv(variable);
    if (value != nullptr && *value != '\0') return std::filesystem::path(value) / below;
  }
  return {};
}

/// It has the same length for every entry.
std::string header_of(const std::string& key, std::string_view contents) {
  return "format_version 1 " +
         Sha256().add(std::as_bytes(std::span(key))).add(std::as_bytes(std::span(contents))).finish() + "\n";
}

}  // namespace

std::string key_of_text(std::string_view text) {
  return Sha256().add(std::as_bytes(std::span(text))).finish();
}

std::optional<std::string> read_cached(const std::string& key) {
  if (cache_folder().empty()) return std::nullopt;
  std::ostringstream bytes;
  bytes << std::ifstream(cache_folder() / key, std::ios::binary).rdbuf();
  const std::string_view entry = bytes.view();
  const std::string_view contents = entry.substr(std::min(entry.size(), header_of(key, "").size()));
  return entry.starts_with(header_of(key, contents)) ? std::optional<std::string>(contents) : std::nullopt;
}

void write_cached(const std::string& key, const std::string& contents) {
  const std::filesystem::path folder = cache_folder();
  std::error_code ignored;
  if (folder.empty()) return;
  std::filesystem::create_directories(folder, ignored);
  std::string scratch = folder / (key + ".XXXXXX");
  const int file = mkstemp(scratch.data());
  if (file < 0) return;
  close(file);
  // A reader sees the whole of the old entry or of the new one.
  if (std::ofstream(scratch, std::ios::binary) << header_of(key, contents) << contents << std::flush)
    std::filesystem::rename(scratch, folder / key, ignored);
  std::filesystem::remove(scratch, ignored);
}

}  // namespace lockstep::fusion
