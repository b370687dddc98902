#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <vector>

#include <dlfcn.h>
#include <fmt/format.h>
#include <link.h>
#include <unistd.h>

#include <lockstep/core/support/sha256.hpp>
#include <lockstep/fusion/disk_cache.hpp>

namespace lockstep::fusion {
namespace {

constexpr std::string_view entry_start = "format_version 1 ";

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
  return std::string(entry_start) +
         Sha256().add(std::as_bytes(std::span(key))).add(std::as_bytes(std::span(contents))).finish() + "\n";
}

/// Removes the entries that were used longest ago, once there are too many bytes. Other files are left alone.
void prune(const std::filesystem::path& folder) {
  constexpr std::uintmax_t most_bytes = std::uintmax_t{256} << 20U, smallest_file = 4096;
  constexpr std::size_t key_length = 64;
  std::error_code ignored;
  std::vector<std::pair<std::filesystem::file_time_type, std::filesystem::directory_entry>> entries;
  for (std::filesystem::directory_iterator one(folder, ignored); one != end(one); one.increment(ignored)) {
    const std::string name = one->path().filename();
    std::string start(entry_start.size(), '\0');
    if (name.size() == key_length && name.find_first_not_of("0123456789abcdef") == std::string::npos &&
        std::ifstream(one->path()).read(start.data(), std::ssize(start)) && start == entry_start)
      entries.emplace_back(one->last_write_time(ignored), *one);
  }
  std::ranges::sort(entries, std::greater<>());
  std::uintmax_t bytes = 0;
  for (const auto& [used, entry] : entries) {
    const std::uintmax_t size = entry.file_size(ignored);
    if (!ignored && (bytes += std::max(size, smallest_file)) > most_bytes)
      std::filesystem::remove(entry, ignored);
  }
}

}  // namespace

const std::string& stamp_of_this_build() {
  static const std::string stamp = [] {
    Dl_info info{};
    link_map* file = nullptr;
    dladdr1(&stamp, &info, reinterpret_cast<void**>(&file), RTLD_DL_LINKMAP);
    const std::filesystem::path path = *file->l_name != '\0' ? file->l_name : "/proc/self/exe";
    std::error_code ignored;
    return fmt::format("{} {}", file_size(path, ignored),
                       last_write_time(path, ignored).time_since_epoch().count());
  }();
  return stamp;
}

std::optional<std::string> read_cached(const std::string& key) {
  if (cache_folder().empty()) return std::nullopt;
  std::ostringstream bytes;
  bytes << std::ifstream(cache_folder() / key, std::ios::binary).rdbuf();
  const std::string_view entry = bytes.view();
  const std::string_view contents = entry.substr(std::min(entry.size(), header_of(key, "").size()));
  if (!entry.starts_with(header_of(key, contents))) return std::nullopt;
  std::error_code ignored;
  std::filesystem::last_write_time(cache_folder() / key, std::filesystem::file_time_type::clock::now(),
                                   ignored);
  return std::string(contents);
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
  // Listing the folder costs more than writing an entry.
  if (key.starts_with("00")) prune(folder);
}

}  // namespace lockstep::fusion
