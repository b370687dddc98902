// Launches that a user's code has made, as plain values: they hold no handle of CUDA's, and need no GPU.
#pragma once

#include <array>
#include <cstring>
#include <future>
#include <memory>
#include <string>
#include <vector>

#include <lockstep/capture/kernel_parameter.hpp>
#include <lockstep/core/captured_node.hpp>

namespace lockstep::ptx {
struct Launch;
struct Parameter;
}  // namespace lockstep::ptx

namespace lockstep::capture {

struct KernelInfo {
  std::size_t number = 0;  ///< which tells the kernels of one program apart
  std::string name;
  std::vector<KernelParameter> parameters{};
  /// For each byte of the arguments, whether it lies in a struct. Such a byte may be padding, which holds
  /// whatever was on the stack, as in the arguments of cuFFT and cuSPARSE.
  std::vector<char> in_struct{};
  /// Looks for its PTX when that is first needed, and gives a launch without sizes or arguments.
  std::shared_future<std::shared_ptr<const ptx::Launch>> find_code{};

  [[nodiscard]] ptx::Launch code() const;
  /// Which bytes of a parameter its code uses, and as what; null if that is not known.
  [[nodiscard]] const ptx::Parameter* uses_of(std::size_t parameter) const;
};

/// The grid, the block and the shared memory of a kernel.
using Dimensions = std::array<unsigned, 7>;

struct CopyArguments {
  std::uint64_t from, to, bytes;
};

struct FillArguments {
  std::uint64_t to, value;
};

struct Launch {
  enum class Kind {
    kernel,
    copy,
    fill,
    planned,  ///< an operation of a user's plan that was not captured, and is launched as it stands there
  };

  Kind kind = Kind::kernel;
  std::string name;
  std::shared_ptr<const KernelInfo> kernel{};
  std::string form{};  ///< the bytes that an update of a graph's node cannot change, such as attributes
  /// Those that it can: a kernel's arguments, each at its offset, and then its `Dimensions`; or
  /// `CopyArguments` or `FillArguments`.
  std::string arguments{};
  bool starts_early = false;          ///< by programmatic dependent launch, while the launch ahead still runs
  std::array<unsigned, 3> cluster{};  ///< as `form` has it; zeros if it has none
  bool is_cooperative = false;        ///< likewise

  /// Equal for two launches if an update makes one of the other.
  [[nodiscard]] std::string form_key() const;
  /// False for eight bytes of its arguments that a kernel's PTX never loads, or loads as floats.
  [[nodiscard]] bool may_hold_address(std::size_t offset) const;
  /// The words of its arguments that may hold an address, and that `is_address` accepts.
  [[nodiscard]] std::vector<std::uintptr_t> addresses(const AddressTest& is_address) const;
  /// How each argument differs from that of a launch of the same form: "argument 2 is 4, and was 3".
  [[nodiscard]] std::vector<std::string> changes_since(const Launch& earlier) const;
};

struct Step {
  std::vector<Launch> launches;
  Edges edges;
  std::vector<std::size_t> waits{};  ///< the host waits for the GPU after so many launches

  /// At least one sentence, if the two steps differ.
  [[nodiscard]] std::vector<std::string> changes_since(const Step& earlier) const;
  [[nodiscard]] Call::Contents contents() const;
};

/// A launch that this process can make. capture/nodes.hpp has the three kinds.
class LaunchNode : public CapturedNode {
 public:
  /// `handle` is that of the kernel, if it is one.
  explicit LaunchNode(Launch launch, const void* handle = nullptr);
  LaunchNode(const LaunchNode&) = delete;
  LaunchNode& operator=(const LaunchNode&) = delete;

  [[nodiscard]] std::vector<std::uintptr_t> addresses(const AddressTest& is_address) const final {
    return data.addresses(is_address);
  }

  const Launch data;
  std::span<const std::byte> host_source{};  ///< what a copy from page-locked memory reads
};

/// Null unless `op` was captured.
const LaunchNode* launch_node(const Op& op);
/// The launches of a segment. The operations that were not captured become `planned`.
Step step_of(const Segment& segment);

template <class T>
std::string packed(const T& value) {
  static_assert(std::has_unique_object_representations_v<T>, "padding would make equal values differ");
  return {reinterpret_cast<const char*>(&value),
          sizeof(T)};  // NOLINT(bugprone-sizeof-expression): T may be a pointer
}

/// The inverse, of the last bytes.
template <class T>
T unpacked(std::string_view bytes) {
  T value;
  std::memcpy(&value, bytes.substr(bytes.size() - sizeof value).data(), sizeof value);
  return value;
}

}  // namespace lockstep::capture
