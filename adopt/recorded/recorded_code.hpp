// A recording, in the terms of an analysis of its code. None of it needs a GPU.
#pragma once

#include <lockstep/adopt/recorded/recording_file.hpp>
#include <lockstep/ptx/analysis.hpp>

namespace lockstep::record {

/// The kernels of a recording, each read when it is first asked for.
class RecordedCode {
 public:
  /// For a GPU of this compute capability.
  RecordedCode(std::shared_ptr<const RecordingFile> file, int capability)
      : file_(std::move(file)), capability_(capability) {}

  [[nodiscard]] std::shared_ptr<const ptx::Kernel> kernel(std::size_t index);

 private:
  std::shared_ptr<const RecordingFile> file_;
  int capability_;
  std::map<std::size_t, std::shared_ptr<const ptx::Module>> modules_;
  std::map<std::size_t, std::shared_ptr<const ptx::Kernel>> kernels_;
};

/// The whole window, with the edges between its steps, at the program's own addresses.
ptx::Steps steps_of(const std::shared_ptr<const RecordingFile>& file);

/// The page-locked regions that have changed, although the code shows that no kernel or copy on the GPU
/// writes them.
std::set<const Region*> written_only_by_the_host(const std::shared_ptr<const RecordingFile>& file);

}  // namespace lockstep::record
