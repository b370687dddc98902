#pragma once

#include <string>
#include <string_view>

#include <lockstep/capture/record/recorded_run.hpp>

namespace lockstep::record {

/// A file to which every process of the program appends. It keeps no descriptor, since the program may close
/// one that it does not know.
class SharedFile {
 public:
  explicit SharedFile(std::string path) : path_(std::move(path)) {}

  /// Both throw `EnvironmentError`.
  [[nodiscard]] Blob append(std::string_view bytes) const;
  [[nodiscard]] bool holds(const Blob& blob, std::string_view bytes);

 private:
  std::string path_;
  std::string buffer_;
};

}  // namespace lockstep::record
