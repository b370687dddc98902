// Runs the indices of a point kernel one at a time, on the host, to see whether each keeps to its footprints.
#pragma once

#include <map>

#include <lockstep/core/footprint.hpp>
#include <lockstep/verify/audit/values.hpp>

namespace lockstep::audit {

/// What an index has done that its footprints do not allow.
struct Trespass {
  enum class Kind {
    other_result,  ///< with only its own elements in place, it wrote something else
    stray_write,
  };

  Kind kind;
  const Buffer* array;
  std::int64_t element;
  std::int64_t index = 0;  ///< for `other_result`
};

class Isolation {
 public:
  /// Runs `op` whole, which is a point kernel, to learn what it writes.
  explicit Isolation(const Op& op);
  /// Leaves the memory as `op` does.
  ~Isolation();
  Isolation(const Isolation&) = delete;
  Isolation& operator=(const Isolation&) = delete;

  /// `declared` is the operation with the footprints to be tried; all its writes have one. Each of `poisoned`
  /// is wrong except in the elements that the index declares. Of many indices it runs about `most`: those at
  /// the ends, and a random sample.
  std::optional<Trespass> attempt(const Op& declared, const std::vector<const Buffer*>& poisoned, Poison how,
                                  std::int64_t most);

  /// Those that `op` names.
  [[nodiscard]] std::vector<const Buffer*> arrays() const;

 private:
  struct Contents {
    Bytes before, after;  ///< the latter only if it is written
    Bytes idle{};         ///< what the array holds between two indices
  };
  struct Use {
    Touch touch;
    const Buffer* array;
    const Contents* contents;
    bool is_read, is_written;
  };

  std::optional<Trespass> run_index(std::int64_t index, const std::vector<Use>& uses) const;

  const Kernel& kernel_;
  std::map<const Buffer*, Contents> arrays_;
};

}  // namespace lockstep::audit
