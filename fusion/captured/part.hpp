// Fused code as plain values, which hold nothing of a GPU's.
#pragma once

#include <lockstep/fusion/captured/cycle.hpp>

namespace lockstep::captured {

/// The one parameter of a fused kernel starts with this. The arguments of its operations follow.
struct Heading {
  std::uint32_t passes;     ///< at least 1
  std::uint32_t keeps_all;  ///< it also stores what the next period would overwrite
  std::uint64_t tables, copy_lists, spare;
};

/// Memory that stands for these bytes in some operations.
struct ScratchCopy {
  std::uint64_t begin, end;
};

struct FusedKernel {
  struct Argument {
    std::size_t offset, operation;
    std::int64_t pass;  ///< of a launch
    ptx::Editable::Input input;
    std::shared_ptr<const ScratchCopy> copy{};  ///< into which it points, in place of the original
  };

  std::string name{};
  std::string ptx{}, cubin{};  ///< the second is empty until it is compiled
  Shape shape{};
  std::vector<Argument> arguments{};
  std::size_t argument_bytes = sizeof(Heading);
  // Only for tiles. A launch has the second lists if the one before had the first.
  std::vector<std::uint32_t> tables{};
  std::array<std::vector<std::uint32_t>, 2> copy_lists{};
};

/// Some operations, and the kernels that take their place. With none, it is one operation as it is.
struct Part {
  Members operations{};
  std::vector<FusedKernel> kernels{};
  /// Above 0 if it is the whole cycle: how many periods one launch can take.
  std::int64_t most_passes = 0;
  /// Tiles write a second copy of what other tiles still read. This kernel brings that back, if there is any.
  std::optional<FusedKernel> copy_back{};
  std::size_t spare_bytes = 0;
};

}  // namespace lockstep::captured
