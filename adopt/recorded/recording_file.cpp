#include <map>
#include <utility>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <lockstep/adopt/recorded/recording_file.hpp>
#include <lockstep/capture/record/json.hpp>
#include <lockstep/capture/record/validation.hpp>
#include <lockstep/core/support/parallel.hpp>
#include <lockstep/core/support/sha256.hpp>
#include <lockstep/io/file_kind.hpp>
#include <lockstep/io/json_nesting.hpp>

namespace lockstep::record {
namespace {

/// The SHA-256 of the digests of `parts`, which all threads compute.
std::string digest_of(const std::vector<std::string_view>& parts) {
  std::vector<std::string> digests(parts.size());
  parallel_for(std::ssize(parts), cpu_threads(),
               [&](std::int64_t i, int /*thread*/) { digests[i] = sha256_of(parts[i]); });
  Sha256 all;
  for (const std::string& digest : digests) all.add(std::as_bytes(std::span(digest)));
  return all.finish();
}

/// The distinct blobs that are not empty, in the order of the file.
std::map<std::uint64_t, Blob> blobs_of(RecordedRun& run) {
  std::map<std::uint64_t, Blob> blobs;
  run.for_each_blob([&](const Blob& blob) {
    if (blob.bytes > 0 && blobs.try_emplace(blob.offset, blob).first->second != blob)
      throw InputError("two pieces of data overlap");
  });
  return blobs;
}

/// Takes the last line off `text`.
std::string_view take_last_line(std::string_view& text) {
  const std::size_t end = text.rfind('\n');
  if (end == std::string_view::npos) throw InputError("it is cut short");
  const std::string_view line = text.substr(end + 1);
  text = text.substr(0, end);
  return line;
}

std::string last_line_of(const std::vector<std::string_view>& parts) {
  return fmt::format(R"({{"format_version": {}, "sha256": "{}"}})", recording_file_format, digest_of(parts));
}

void require_known_version(std::string_view last_line) {
  constexpr std::size_t longest = 200;
  const auto line = nlohmann::json::parse(last_line.substr(0, longest), nullptr, false);
  if (!line.is_object() || !line.contains("format_version")) throw InputError("it is cut short");
  if (const auto& version = line.at("format_version"); version != recording_file_format)
    throw InputError(fmt::format("it has format_version {}, and this release reads {}", version.dump(),
                                 recording_file_format));
}

}  // namespace

void write_recording(RecordedRun run, std::string_view data, const Descriptor& to,
                     const std::filesystem::path& name) {
  write_all(to, name, recording_heading);
  std::map<std::uint64_t, Blob> blobs = blobs_of(run);
  std::vector<std::string_view> parts;
  std::uint64_t offset = 0;
  for (auto& [old_offset, blob] : blobs) {
    write_all(to, name, parts.emplace_back(data.substr(old_offset, blob.bytes)));
    blob.offset = std::exchange(offset, offset + blob.bytes);
  }
  run.for_each_blob([&](Blob& blob) { blob = blob.bytes > 0 ? blobs.at(blob.offset) : Blob(); });
  const std::string index = to_text(run);
  parts.emplace_back(index);
  write_all(to, name, fmt::format("\n{}\n{}\n", index, last_line_of(parts)));
}

RecordedRun run_of_index(std::string_view index, std::uint64_t data_bytes) {
  require_shallow_json(index, "its index");
  RecordedRun run;
  try {
    run = run_in(index);
  } catch (const std::exception& error) {
    throw InputError(fmt::format("its index cannot be read ({})", error.what()));
  }
  validate(run, data_bytes);
  return run;
}

RecordingFile::RecordingFile(const std::filesystem::path& path) : file_(path), data_(file_.bytes()) {
  if (!data_.starts_with(recording_heading))
    throw InputError(path.string() + " is not a recording; lockstep record makes one");
  try {
    data_.remove_prefix(recording_heading.size());
    if (!take_last_line(data_).empty()) throw InputError("it is cut short");
    const std::string_view last_line = take_last_line(data_);
    require_known_version(last_line);
    const std::string_view index = take_last_line(data_);
    run_ = run_of_index(index, data_.size());
    std::vector<std::string_view> parts;
    std::uint64_t end = 0;
    for (const auto& [offset, blob] : blobs_of(run_)) {
      if (offset != std::exchange(end, offset + blob.bytes)) throw InputError("its data has a gap");
      parts.push_back(bytes_of(blob));
    }
    parts.push_back(index);
    if (end != data_.size() || last_line != last_line_of(parts)) throw InputError("its checksum is wrong");
  } catch (const InputError& error) {
    throw InputError(fmt::format("the recording {} cannot be used: {}; copy or record it again",
                                 path.string(), error.what()));
  }
}

}  // namespace lockstep::record
