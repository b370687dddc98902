#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <lockstep/core/support/call_stack.hpp>

struct CUstream_st;

namespace lockstep::capture {

/// The CUDA calls that a piece of a user's code has made.
struct SeenCalls {
  enum class Fault { allocates, blocks, uses_default_stream, waits, other };

  /// For each kind that a capture cannot take, the first call and its remedy: "it calls cudaMalloc, which
  /// ...".
  std::map<Fault, std::string> faults;
  /// The same without the remedy: "calls cudaMalloc".
  std::map<Fault, std::string> culprits;
  std::map<Fault, CallStack> stacks{};
  std::vector<std::string> kernels;  ///< only on request
  bool has_workers = false;          ///< other threads launch too, so the order of the launches may change

  [[nodiscard]] bool waits() const { return faults.contains(Fault::waits) || faults.contains(Fault::blocks); }
  /// All the faults, in one sentence.
  [[nodiscard]] std::string complaint() const;
};

inline std::size_t content_hash(std::span<const std::byte> bytes) {
  return std::hash<std::string_view>()({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

/// Sees, through CUPTI, the CUDA calls of a user's code. Trying a capture would not name the call that breaks
/// it, and many programs exit at their first CUDA error.
///
/// It sees nothing if CUPTI is missing or a profiler holds it. Launches are slower while one lives, and no
/// work may be in flight when it is destroyed.
class CallWatch {
 public:
  enum class Detail {
    faults,
    all,
    all_of_a_capture,  ///< of the first that the work begins, since a framework launches kernels round it
  };

  /// The code is `given` this cudaStream_t. During a faulty call, other than an allocation, `where` is asked
  /// for the calling line of source.
  explicit CallWatch(CUstream_st* given = nullptr, std::function<std::string()> where = {});
  ~CallWatch();
  CallWatch(const CallWatch&) = delete;
  CallWatch& operator=(const CallWatch&) = delete;

  /// Why it sees nothing; nothing if it sees.
  [[nodiscard]] const std::optional<std::string>& why_blind() const { return why_blind_; }

  /// Called as the work queues each copy, if all details are wanted. It must make no CUDA call.
  std::function<void()> on_copy;

  /// Runs `work`, and watches this thread meanwhile, and the waits of others for its streams.
  SeenCalls during(const std::function<void()>& work, Detail detail = Detail::faults) const;

 private:
  CUstream_st* given_;
  std::function<std::string()> where_;
  std::function<void()> detach_;
  std::optional<std::string> why_blind_;
};

}  // namespace lockstep::capture
