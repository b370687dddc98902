#include <array>
#include <utility>

#include <lockstep/adopt/run.hpp>
#include <lockstep/api/c_session.hpp>
#include <lockstep/capture/framework.hpp>
#include <lockstep/capture/recording.hpp>
#include <lockstep/capture/user_stream.hpp>
#include <lockstep/core/cuda/device.hpp>

namespace lockstep {

Adopted CSession::adopted() {
  Adopted adopted = adopted_of(program_, has_per_thread_stream_);
  state_ = adopted.state;
  adopted.step = [this](CUstream_st* stream) { call(stream, [&] { program_.step(program_.user, stream); }); };
  if (program_.reset != nullptr || program_.capture != nullptr)
    adopted.reset = [this] { call(nullptr, [this] { reset(); }); };
  if (program_.capture != nullptr) adopted.framework = framework();
  return adopted;
}

std::shared_ptr<const detail::Framework> CSession::framework() {
  auto framework = std::make_shared<detail::Framework>();
  framework->capture = [this](CUstream_st* stream) {
    detail::Framework::Capture capture{};
    call(stream, [&] {
      capture.graph = static_cast<CUgraph_st*>(program_.capture(program_.user, stream, &capture.ticket));
    });
    if (why_not_taken_) std::rethrow_exception(std::exchange(why_not_taken_, nullptr));
    if (capture.graph == nullptr) throw NotSupported("its capture has returned no graph");
    if (capture.ticket != 0 && program_.before_replay == nullptr)
      throw InputError("the capture has set a ticket, but the program has no before_replay");
    return capture;
  };
  framework->before_replay = [this](CUstream_st* stream, std::int64_t ticket) {
    call(stream, [&] { program_.before_replay(program_.user, stream, ticket); });
  };
  if (program_.where == nullptr) return framework;
  framework->where = [this] {
    std::array<char, 256> text{};
    program_.where(program_.user, text.data(), text.size() - 1);
    return std::string(text.data());
  };
  return framework;
}

void CSession::reset() const {
  if (program_.reset != nullptr) program_.reset(program_.user);
}

void CSession::call(CUstream_st* stream, const std::function<void()>& callback) {
  if (!reported_) {
    if (!found_) found_.emplace(adopt::changing_memory({.state = state_}));
    callback();
  }
  if (!reported_) return;
  if (stream != nullptr && !is_capturing(stream)) synchronize(stream);
  std::rethrow_exception(reported_);
}

void CSession::stop(const std::string& reason) {
  if (!std::exchange(is_stopped_, true)) reported_ = std::make_exception_ptr(Interrupted(reason));
}

void CSession::fail(const std::string& verdict, const std::string& detail) {
  if (!reported_)
    reported_ =
        std::make_exception_ptr(capture::HazardError({capture::Hazard::Kind::reported, verdict, detail}));
}

CUgraph_st* CSession::take_capture(CUstream_st* stream) try {
  taken_ = capture::take_capture(stream);
  return taken_.get();
} catch (const std::exception&) {
  why_not_taken_ = std::current_exception();
  return nullptr;
}

void CSession::recover() {
  if (!reported_ || !found_) return;
  reset();
  // Only a framework's stream outlives the command. The reset may have queued work there, or on a default
  // one.
  (program_.capture != nullptr ? capture::UserStream::for_frameworks() : capture::UserStream()).wait();
  found_->restore();
}

}  // namespace lockstep
