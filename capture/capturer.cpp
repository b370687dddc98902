#include <lockstep/capture/capturer.hpp>

namespace lockstep::capture {
namespace {

class OwnCapturer final : public Capturer {
 public:
  explicit OwnCapturer(UserStream stream) : Capturer(std::move(stream)) {}

  Capture capture(const std::string& name, const Work& enqueue, const CallWatch* watch) const override {
    if (watch == nullptr) return {stream().capture(name, enqueue)};
    SeenCalls seen;
    const Segment segment =
        stream().capture(name, [&] { seen = watch->during(enqueue, CallWatch::Detail::all); });
    return {segment, 0, std::move(seen)};
  }

  Capture capture_for_a_stream(const std::string& name, const Work& enqueue) const override {
    return {stream().capture_as_on_a_stream(name, enqueue)};
  }

  [[nodiscard]] bool manages_state() const override { return false; }
};

/// It knows how to queue the step, so it never calls `enqueue`.
class FrameworkCapturer final : public Capturer {
 public:
  explicit FrameworkCapturer(std::shared_ptr<const detail::Framework> framework)
      : Capturer(UserStream::for_frameworks()), framework_(std::move(framework)) {}

  Capture capture(const std::string& name, const Work& /*enqueue*/, const CallWatch* watch) const override {
    detail::Framework::Capture made{};
    const auto work = [&] { made = framework_->capture(stream().get().get()); };
    SeenCalls seen;
    if (watch != nullptr) {
      seen = watch->during(work, CallWatch::Detail::all_of_a_capture);
    } else {
      work();
    }
    stream().wait();  // for the kernels that it launches round the capture
    return {stream().read(name, made.graph), made.ticket, std::move(seen)};
  }

  void before_replay(std::int64_t ticket) const override {
    if (ticket != 0) framework_->before_replay(stream().get().get(), ticket);
  }

  [[nodiscard]] std::function<std::string()> where() const override { return framework_->where; }
  [[nodiscard]] bool manages_state() const override { return true; }

 private:
  std::shared_ptr<const detail::Framework> framework_;
};

}  // namespace

// A capture may also hold kernels that were not seen, from a child graph or another thread. So a total cannot
// tell.
std::optional<std::string> Capture::escaped_kernel() const {
  std::map<std::string_view, int> held;
  for (const Op& op : segment.ops()) ++held[op.name];
  for (const std::string& name : seen.kernels) {
    if (--held[name] < 0) return name;
  }
  return std::nullopt;
}

std::unique_ptr<Capturer> Capturer::make(std::shared_ptr<const detail::Framework> framework,
                                         bool on_per_thread_stream) {
  if (framework) return std::make_unique<FrameworkCapturer>(std::move(framework));
  return std::make_unique<OwnCapturer>(on_per_thread_stream ? UserStream::per_thread() : UserStream());
}

}  // namespace lockstep::capture
