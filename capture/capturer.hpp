// Who captures a user's code: Lockstep, or the framework that the code is written in.
#pragma once

#include <lockstep/capture/call_watch.hpp>
#include <lockstep/capture/framework.hpp>
#include <lockstep/capture/user_stream.hpp>

namespace lockstep::capture {

struct Capture {
  Segment segment;
  std::int64_t ticket = 0;  ///< for `before_replay`
  SeenCalls seen{};         ///< if it was watched

  /// A kernel that was seen to be launched, and that the capture does not hold.
  [[nodiscard]] std::optional<std::string> escaped_kernel() const;
};

class Capturer {
 public:
  using Work = std::function<void()>;

  /// With a null `framework`, Lockstep captures.
  static std::unique_ptr<Capturer> make(std::shared_ptr<const detail::Framework> framework = nullptr,
                                        bool on_per_thread_stream = false);
  virtual ~Capturer() = default;

  [[nodiscard]] const UserStream& stream() const { return stream_; }

  /// What `enqueue` queues; nothing runs. Throws `NotSupported` if it cannot be captured. `watch` may be
  /// null.
  virtual Capture capture(const std::string& name, const Work& enqueue, const CallWatch* watch) const = 0;
  /// Likewise, for nodes that will be launched one by one.
  virtual Capture capture_for_a_stream(const std::string& name, const Work& enqueue) const {
    return capture(name, enqueue, nullptr);
  }
  /// Queues what must precede each replay of a capture.
  virtual void before_replay(std::int64_t /*ticket*/) const {}

  /// For a `CallWatch`: the line of the user's source that is running.
  [[nodiscard]] virtual std::function<std::string()> where() const { return {}; }
  /// Whether the code has an allocator and a random generator that its capture takes care of. Its allocations
  /// are then no fault, its addresses move between captures, and a capture is slow and leaves the generator
  /// where it was.
  [[nodiscard]] virtual bool manages_state() const = 0;

 protected:
  explicit Capturer(UserStream stream) : stream_(std::move(stream)) {}

 private:
  UserStream stream_;
};

}  // namespace lockstep::capture
