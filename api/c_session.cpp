#include <array>
#include <complex>
#include <limits>
#include <map>
#include <utility>

#include <fmt/format.h>

#include <lockstep/adopt/run.hpp>
#include <lockstep/api/c_session.hpp>
#include <lockstep/capture/framework.hpp>
#include <lockstep/capture/recording.hpp>
#include <lockstep/capture/user_stream.hpp>
#include <lockstep/core/cuda/device.hpp>

namespace lockstep {
namespace {

ElementType type_of(const lockstep_array& array) {
  const std::map<std::pair<int, int>, ElementType> known{
      {{LOCKSTEP_INT, 1}, ElementType::of<std::int8_t>()},
      {{LOCKSTEP_INT, 2}, ElementType::of<std::int16_t>()},
      {{LOCKSTEP_INT, 4}, ElementType::of<std::int32_t>()},
      {{LOCKSTEP_INT, 8}, ElementType::of<std::int64_t>()},
      {{LOCKSTEP_UINT, 1}, ElementType::of<std::uint8_t>()},
      {{LOCKSTEP_UINT, 2}, ElementType::of<std::uint16_t>()},
      {{LOCKSTEP_UINT, 4}, ElementType::of<std::uint32_t>()},
      {{LOCKSTEP_UINT, 8}, ElementType::of<std::uint64_t>()},
      {{LOCKSTEP_BOOL, 1}, ElementType::of<bool>()},
      {{LOCKSTEP_FLOAT, 2}, {Scalar::f16, 1, false, false}},
      {{LOCKSTEP_FLOAT, 4}, ElementType::of<float>()},
      {{LOCKSTEP_FLOAT, 8}, ElementType::of<double>()},
      {{LOCKSTEP_BFLOAT, 2}, {Scalar::bf16, 1, false, false}},
      {{LOCKSTEP_COMPLEX, 4}, {Scalar::f16, 2, true, false}},
      {{LOCKSTEP_COMPLEX, 8}, ElementType::of<std::complex<float>>()},
      {{LOCKSTEP_COMPLEX, 16}, ElementType::of<std::complex<double>>()}};
  const auto found = known.find({array.kind, array.element_bytes});
  return found != known.end()
             ? found->second
             : ElementType{Scalar::opaque, static_cast<std::size_t>(array.element_bytes), false, false};
}

StateArray borrowed(const lockstep_array& array) {
  if (array.name == nullptr) throw InputError("an array of the state has no name");
  if (array.element_bytes < 1 || array.count < 0 ||
      array.count > std::numeric_limits<std::int64_t>::max() / array.element_bytes)
    throw InputError(fmt::format("'{}' cannot have {} elements of {} bytes", array.name, array.count,
                                 array.element_bytes));
  StateArray state =
      borrow(array.name, static_cast<std::byte*>(array.data), array.count * array.element_bytes);
  state.type = state.range.buffer->type = type_of(array);
  return state;
}

}  // namespace

Adopted CSession::adopted() {
  if (program_.name == nullptr || program_.step == nullptr)
    throw InputError("a lockstep_program needs a name and a step");
  if (program_.state == nullptr && program_.state_count > 0)
    throw InputError("the state of the lockstep_program is null");
  const std::span arrays(program_.state, program_.state_count);
  for (const lockstep_array& array : arrays) {
    state_.push_back(borrowed(array));
    state_.back().may_be_not_finite = program_.allow_not_finite != 0;
  }

  Adopted adopted{
      .name = program_.name, .state = state_, .varies = program_.varies != 0, .period = program_.period};
  adopted.step = [this](CUstream_st* stream) { call(stream, [&] { program_.step(program_.user, stream); }); };
  if (program_.reset != nullptr || program_.capture != nullptr)
    adopted.reset = [this] { call(nullptr, [this] { reset(); }); };
  if (program_.capture != nullptr) adopted.framework = framework();
  adopted.setup = [arrays](const Settings& /*settings*/, Adopted& /*program*/) {
    for (const lockstep_array& array : arrays) {
      if (array.stream != nullptr) synchronize(static_cast<CUstream_st*>(array.stream));
    }
  };
  if (program_.relative_tolerance != 0 || program_.absolute_tolerance != 0)
    adopted.tolerance = {.relative = program_.relative_tolerance, .absolute = program_.absolute_tolerance};
  if (program_.steps != 0) adopted.steps = program_.steps;
  if (program_.verify_steps != 0) adopted.verify_steps = program_.verify_steps;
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
