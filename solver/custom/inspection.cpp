#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include <lockstep/core/captured_node.hpp>
#include <lockstep/solver/custom/inspection.hpp>

namespace lockstep::custom {
namespace {

constexpr const char* fork_and_join =
    "fork any other stream from the given one with an event, and join it again";

/// A library may set itself up on a stream of its own in the first step, so that one is not watched.
constexpr std::int64_t first_watched = 1, last_watched = 3;

StepFault escape(const std::string& subject, const std::string& kernel) {
  return {"ESCAPES", fmt::format("{} launches '{}' on a stream that nothing orders with the given one, so "
                                 "it races, and a graph would leave it out; {}",
                                 subject, kernel, fork_and_join)};
}

void require_all_captured(const Segment& captured, const SeenCalls& seen, const std::string& subject) {
  const std::vector<std::string> kernels = contents_of(captured).kernels;
  if (seen.kernels.size() <= kernels.size()) return;
  const std::string& escaped = *std::mismatch(kernels.begin(), kernels.end(), seen.kernels.begin()).second;
  const auto absent = std::find_if(seen.kernels.begin(), seen.kernels.end(), [&](const std::string& name) {
    return std::find(kernels.begin(), kernels.end(), name) == kernels.end();
  });
  throw escape(subject, absent != seen.kernels.end() ? *absent : escaped);
}

}  // namespace

StepFault ran_while_captured() {
  return {"ESCAPES",
          fmt::format("the state changed while the step was only being captured, so some of its work is "
                      "not on the given stream; {}",
                      fork_and_join)};
}

Segment Inspection::capture(const std::string& name, const std::string& subject,
                            const std::function<void()>& enqueue) {
  SeenCalls seen;
  Segment captured = stream_.capture(name, [&] {
    if (!watch_) return enqueue();
    seen = watch_->during(enqueue, CallWatch::Detail::all);
  });
  require_all_captured(captured, seen, subject);
  check_sources(captured, seen, subject);
  return captured;
}

Segment Inspection::of_framework(const std::function<Segment()>& capture) {
  std::optional<Segment> captured;
  SeenCalls seen;
  if (watch_) {
    seen = watch_->during([&] { captured = capture(); }, CallWatch::Detail::all_of_a_capture);
  } else {
    captured = capture();
  }
  stream_.wait();
  // Other threads launch kernels too, such as that of autograd, and are not watched. So a count cannot tell.
  const std::vector<std::string> kernels = contents_of(captured.value()).kernels;
  for (const std::string& name : seen.kernels) {
    if (std::ranges::count(seen.kernels, name) > std::ranges::count(kernels, name))
      throw escape("the step", name);
  }
  check_sources(*captured, seen, "the step");
  return *captured;
}

void Inspection::next_step() {
  if (++step_ == first_watched) why_watch_is_blind_ = watch_.emplace().why_blind();
  if (step_ > last_watched) watch_.reset();
}

std::optional<std::string> Inspection::why_blind() const {
  if (step_ <= first_watched) return "the case has too few steps: the first is not watched";
  return why_watch_is_blind_;
}

void Inspection::check_sources(const Segment& captured, const SeenCalls& seen, const std::string& subject) {
  const auto read_late = [&] {
    return StepFault(
        "HOST MEMORY REUSED",
        subject +
            " refills page-locked memory that an earlier copy may not have read yet; give each copy "
            "its own buffer, pass the value as an argument of a kernel, or keep it on the device");
  };
  for (const Op& op : captured.ops()) {
    const std::span<const std::byte> source = captured_node(op)->host_source;
    if (source.empty()) continue;
    const Source now{content_hash(source), step_};
    for (const SeenCalls::Upload& upload : seen.uploads) {
      if (upload.source == source.data() && upload.bytes == source.size() && upload.hash != now.hash)
        throw read_late();
    }
    const Source before =
        std::exchange(sources_.try_emplace({source.data(), source.size()}, now).first->second, now);
    if (before.hash == now.hash) continue;
    if (!host_waits_ && step_ - before.step <= 2) throw read_late();
    throw NotSupported(
        "it has a memcpy node from page-locked memory that the host changes between steps, which a graph "
        "would read too late; pass the value as an argument of a kernel, or keep it on the device");
  }
}

}  // namespace lockstep::custom
