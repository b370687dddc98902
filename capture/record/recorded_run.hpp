// What `lockstep record` keeps of a program's run, as plain values. docs/reference.md has the file's format.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <lockstep/capture/kernel_parameter.hpp>
#include <lockstep/core/support/call_stack.hpp>

namespace lockstep::record {

/// Bytes that lie in the data of a file.
struct Blob {
  std::uint64_t offset = 0, bytes = 0;
  bool operator==(const Blob&) const = default;
};

struct Module {
  Blob cubin{};     ///< the code that the program ran
  Blob portable{};  ///< the fatbin or PTX that it came from, for another GPU
};

struct Kernel {
  std::string symbol, name;
  std::vector<capture::KernelParameter> parameters{};
  std::size_t module = 0;
  int most_shared_bytes = 0, shared_carveout = -1, allows_large_clusters = 0;  ///< its function attributes

  [[nodiscard]] std::size_t argument_bytes() const {
    return parameters.empty() ? 0 : parameters.back().offset + parameters.back().bytes;
  }
};

/// An allocation, or a variable of a module.
struct Region {
  enum class Kind { device, managed, pinned, variable };
  static constexpr std::uint64_t chunk_bytes = std::uint64_t{1} << 22U;
  /// Variables are counted apart, in multiples of this, so that a user can count the allocations.
  static constexpr std::uint64_t first_variable = std::uint64_t{1} << 32U;

  Kind kind = Kind::device;
  std::uint64_t address = 0, bytes = 0;
  std::uint64_t number = 0;  ///< in the order of allocation
  std::string symbol{};      ///< of a variable
  std::optional<std::size_t> module{};
  /// Its contents before and after the window, in chunks, of which an empty one is zeros. There are none
  /// where it did not exist, and none at the end unless it is compared.
  std::vector<Blob> start{}, end{};

  [[nodiscard]] bool has(std::uint64_t place) const { return place >= address && place - address < bytes; }
  [[nodiscard]] std::uint64_t bytes_of_chunk(std::size_t index) const {
    return std::min(chunk_bytes, bytes - index * chunk_bytes);
  }
  /// "allocation 3 (8 MB)", "the variable 'table'"
  [[nodiscard]] std::string describe() const;
};

/// A texture object over linear memory.
struct Texture {
  std::uint64_t handle = 0, address = 0;
  std::uint64_t format = 0, channels = 0;
  std::uint64_t width = 0, height = 0, pitch = 0;  ///< with a height of 0, the width is in bytes
  std::array<int, 2> address_modes{};
  int filter_mode = 0;
  unsigned flags = 0;
  std::array<float, 4> border{};

  bool operator==(const Texture&) const = default;
};

struct KernelLaunch {
  std::size_t kernel = 0;
  std::array<unsigned, 7> dimensions{};  ///< the grid, the block and the shared memory
  std::string arguments{};
  std::array<unsigned, 3> cluster{};  ///< zeros if the launch names none
  bool is_cooperative = false;
  int priority = 0;
};

/// A copy or a fill, of `depth` slices of `height` rows.
struct Transfer {
  enum class Memory { device, pinned, pageable };
  struct End {
    Memory memory = Memory::device;
    std::uint64_t address = 0, pitch = 0, slice_rows = 0;
  };

  End from{}, to{};
  std::uint64_t width = 0, height = 1, depth = 1;  ///< the width is in bytes
  Blob data{};                                     ///< what a copy from the host has read, without gaps
  unsigned value = 0, value_bytes = 1;             ///< of a fill

  [[nodiscard]] std::uint64_t bytes() const { return width * height * depth; }
  /// From the first byte of one end to its last.
  [[nodiscard]] std::uint64_t span_of(const End& end) const {
    return ((depth - 1) * end.slice_rows + height - 1) * end.pitch + width;
  }
  [[nodiscard]] bool is_pageable() const {
    return from.memory == Memory::pageable || to.memory == Memory::pageable;
  }
};

struct Operation {
  enum class Kind { kernel, copy, fill, host_call };

  Kind kind = Kind::host_call;
  KernelLaunch launch{};
  Transfer transfer{};
  std::vector<int> after{};  ///< the earlier operations of the window that it waits for
  bool waits = false;        ///< the host waits for the GPU here
  /// For a call that a graph cannot hold: a wait, an allocation, or a copy that blocks.
  std::optional<std::size_t> site{};

  [[nodiscard]] bool is_download() const {
    return kind == Kind::copy && transfer.from.memory == Transfer::Memory::device &&
           transfer.to.memory != Transfer::Memory::device;
  }
};

/// A place in the program that makes such calls.
struct Site {
  enum class Kind { wait, copy_to_host, copy_to_device, allocation, release, host_function };

  Kind kind = Kind::wait;
  std::string where{};                    ///< "at solver.cu:41"; may be empty
  std::vector<CallStack::Frame> stack{};  ///< until `where` has been found
  bool host_may_read = false;             ///< something has reached the host's memory before it returned
  double seconds = 0;                     ///< in its calls during the window, if it allocates or releases

  /// "wait at solver.cu:41"
  [[nodiscard]] std::string describe() const;
};

/// The consecutive steps that can be replayed.
struct Window {
  std::int64_t first_step = 0;  ///< from 1
  std::vector<Operation> operations{};
  std::vector<std::size_t> step_starts{};
  std::vector<Region> regions{};
  std::vector<Texture> textures{};
  std::vector<Site> sites{};
  std::set<std::string> obstacles{};  ///< each rules a replay out: "it launches a conditional node"
  std::set<std::string> suspects{};   ///< each may explain a replay that goes wrong
  /// Each is a reason for a wait, even if nothing has reached the host.
  bool has_several_streams = false, has_shared_memory = false;

  [[nodiscard]] std::int64_t steps() const { return std::ssize(step_starts); }
  [[nodiscard]] std::int64_t last_step() const { return first_step + steps() - 1; }
  /// Whether it is a wait that neither orders streams nor lets the host see a result.
  [[nodiscard]] bool guards_nothing(const Operation& operation) const {
    return operation.kind == Operation::Kind::host_call && operation.site && !has_several_streams &&
           !has_shared_memory && sites[*operation.site].kind == Site::Kind::wait &&
           !sites[*operation.site].host_may_read;
  }
  /// "steps 5 to 68"
  [[nodiscard]] std::string describe() const;
  /// The indices of one step's operations: the first, and one past the last.
  [[nodiscard]] std::pair<std::size_t, std::size_t> bounds_of(std::int64_t step) const;
};

/// The steps that make the same calls in the same order, whatever their arguments.
struct Form {
  static constexpr std::int64_t most_variants = 17;

  std::vector<std::size_t> kernels{};
  std::int64_t steps = 0, first_step = 0;
  std::int64_t graphs = 0;    ///< its stretches of launches, which the host's calls keep apart
  std::int64_t variants = 0;  ///< of its arguments, up to `most_variants`
  bool is_in_window = false;

  /// Whether its arguments do not come round again.
  [[nodiscard]] bool varies() const { return variants == most_variants || (variants == steps && steps > 2); }
};

/// An argument that is not the same in all the steps of a form.
struct Change {
  static constexpr std::int64_t most_values = 9;

  std::size_t kernel = 0;
  std::size_t parameter = 0;  ///< one past the last stands for the grid and the block
  std::int64_t values = 0;    ///< up to `most_values`
};

struct Checksums {
  /// Of the words as they are; with offsets for pointers into allocations, and one value for other pointers;
  /// and with one value for all that look like addresses.
  using Sums = std::array<std::uint64_t, 3>;
  struct Array {
    std::uint64_t number = 0, bytes = 0;
    Sums sums{};

    [[nodiscard]] std::string describe() const;
  };

  std::int64_t step = 0;  ///< after which they were taken
  std::vector<Array> arrays{};
};

/// All the copies of one size from the GPU to the host.
struct Downloads {
  /// In place of a size: what the page-locked memory in the arguments of a kernel holds after it.
  static constexpr std::uint64_t by_kernels = UINT64_MAX;

  std::uint64_t bytes = 0;  ///< 0 stands for those of any size, once there are too many
  std::uint64_t count = 0;
  Checksums::Sums sums{};
};

/// In seconds.
struct TimeBounds {
  double least = 0, most = 0;
};

/// Of the whole run, with its set-up.
struct Totals {
  std::int64_t launches = 0;  ///< of kernels, graphs, copies and fills
  std::int64_t kernels = 0;   ///< with those in graphs
  std::int64_t waits = 0, copied_bytes = 0;
  TimeBounds gpu_time{};          ///< in kernels and graphs
  double last_waits_seconds = 0;  ///< that the host has waited since the last step began
};

/// A number of launches after which they come round again.
struct Period {
  std::int64_t launches = 0;
  double match = 0;  ///< the share of the launches that follow it
};

struct RecordedRun {
  std::vector<std::string> command{};
  std::string gpu{};
  int compute_capability = 0;
  double memory_bandwidth = 0;  ///< its peak, in bytes per second
  std::optional<int> rank{};
  int exit_status = 0;
  bool is_whole = false;  ///< otherwise it says nothing of what came after the window

  std::vector<Module> modules{};  ///< without code, unless the window needs it
  std::vector<Kernel> kernels{};
  Window window{};

  std::string step_start{};       ///< "each launch of 'flux'"
  std::vector<Period> periods{};  ///< that the user may choose
  std::int64_t steps = 0;
  std::vector<Form> forms{};
  std::int64_t steps_without_form = 0;  ///< since there were too many forms to keep
  std::vector<Change> changes{};
  Totals totals{};
  bool has_several_threads = false;  ///< that launch
  double step_seconds = 0;           ///< in the program's own loop
  double host_seconds = 0;           ///< of those, outside CUDA's calls

  std::vector<Checksums> checksums{};      ///< after some steps; in a whole run, after the last too
  std::vector<Checksums::Array> at_end{};  ///< each array as it was freed, or as the program ended
  std::vector<Downloads> downloads{};
  /// Work that is in none of the above: "it uses several GPUs or contexts in one process".
  std::set<std::string> left_out{};

  void for_each_blob(const std::function<void(Blob&)>& visit);
  /// "steps 5 to 68 of 1,000"
  [[nodiscard]] std::string describe_window() const;
  /// "argument 2 of 'flux' keeps changing"
  [[nodiscard]] std::string describe(const Change& change) const;
};

}  // namespace lockstep::record
