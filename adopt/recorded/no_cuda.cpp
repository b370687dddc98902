// Takes the place of loaded_window.cpp in a build without CUDA.
#include <lockstep/adopt/recorded/loaded_window.hpp>
#include <lockstep/core/cuda/device.hpp>

namespace lockstep::record {

// NOLINTNEXTLINE(performance-unnecessary-value-param)
std::shared_ptr<LoadedWindow> LoadedWindow::load(std::shared_ptr<const RecordingFile> /*file*/) {
  throw EnvironmentError(try_select_device(0).value());
}

}  // namespace lockstep::record
