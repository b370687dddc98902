#pragma once

#include <lockstep/core/strategy.hpp>
#include <lockstep/ptx/byte_set.hpp>
#include <lockstep/ptx/kernel.hpp>

namespace lockstep::audit {

/// Runs the blocks of a kernel one after another. Of a very large grid, a few run at a time.
class BlockByBlock {
 public:
  /// Throws `NotSupported` if it cannot be run so. `plain` launches them.
  BlockByBlock(const Op& op, const ptx::Launch& launch, Strategy& plain);

  [[nodiscard]] std::int64_t launches() const { return (blocks_ - 1) / at_once_ + 1; }
  void run(bool in_reverse);
  /// Runs them, and says whether any block leaves some of these bytes other than it finds them. It watches a
  /// sample.
  bool changes(const ptx::ByteSet& bytes);

 private:
  void run_one(std::int64_t number);

  Strategy& plain_;
  Kernel kernel_;
  std::int64_t blocks_, at_once_;
};

}  // namespace lockstep::audit
