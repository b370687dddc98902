// Takes the place of user_stream.cpp in a build without CUDA, where no stream can be made.
#include <lockstep/capture/user_stream.hpp>
#include <lockstep/core/cuda/device.hpp>

namespace lockstep::capture {
namespace {

[[noreturn]] void refuse_without_cuda() { throw EnvironmentError(try_select_device(0).value()); }

}  // namespace

// NOLINTBEGIN(readability-convert-member-functions-to-static,performance-unnecessary-value-param)
UserStream::UserStream() { refuse_without_cuda(); }
UserStream UserStream::for_frameworks() { refuse_without_cuda(); }
void UserStream::launch(const Op& /*op*/) const {}
void UserStream::launch(Launch /*recorded*/) const {}
UserStream UserStream::per_thread() { refuse_without_cuda(); }
Segment UserStream::bind(const std::string& /*name*/, Step /*recorded*/) const { refuse_without_cuda(); }
Segment UserStream::capture_unread(const std::string& /*name*/,
                                   const std::function<void()>& /*enqueue*/) const {
  refuse_without_cuda();
}
void UserStream::wait() const {}
Segment UserStream::capture(const std::string& /*name*/, const std::function<void()>& /*enqueue*/) const {
  refuse_without_cuda();
}
Segment UserStream::capture_as_on_a_stream(const std::string& /*name*/,
                                           const std::function<void()>& /*enqueue*/) const {
  refuse_without_cuda();
}
void UserStream::capture_and_drop(const std::function<void()>& /*enqueue*/) const {}
Segment UserStream::read(const std::string& /*name*/, CUgraph_st* /*graph*/) const { refuse_without_cuda(); }
// NOLINTEND(readability-convert-member-functions-to-static,performance-unnecessary-value-param)

std::shared_ptr<CUgraph_st> take_capture(CUstream_st* /*stream*/) { refuse_without_cuda(); }

}  // namespace lockstep::capture
