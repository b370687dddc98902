#pragma once

#include <lockstep/fusion/captured/part.hpp>

namespace lockstep::captured {

/// The PTX of a fused kernel while it is being written.
///
/// It declares `%ls_tid`, `%ls_ctaid`, `%ls_passes`, `%ls_pass`, the predicate `%ls_keeps_all`, the position
/// of the thread that a body stands for, and `%ls_launch`, which says to which of a body's operations that
/// belongs.
class KernelText {
 public:
  /// For a kernel that takes these operations. With `starts_next_early`, the next one is scheduled while it
  /// runs.
  KernelText(const Cycle& cycle, const Members& operations, std::int64_t most_passes, bool starts_next_early);

  /// The code of some launches of one kernel with one shape, for threads that all take `route`. It holds the
  /// sizes that they share. `known` says where it will stand.
  [[nodiscard]] ptx::Body body_of(const Members& operations, const Route& route,
                                  ptx::Specialization known = {}) const;
  /// Removes the dead code of such a body, and returns its text, with the loads of its arguments.
  std::string text_of(ptx::Body& body, const Members& operations);

  template <class... Values>
  void add(fmt::format_string<Values...> format, Values&&... values) {
    (text_ += fmt::format(format, std::forward<Values>(values)...)) += '\n';
  }
  /// What must come before the first access to memory that the kernel ahead may write.
  void wait();

  /// Throws `NotSupported` if it needs more arguments or shared memory than a kernel can have.
  FusedKernel finish(std::string name, const Shape& shape, int blocks_on_a_multiprocessor = 0);

 private:
  std::string loads_for(const ptx::Body& body, const Members& operations);
  std::size_t offset_of(const ptx::Editable::Input& input, const Members& operations, std::int64_t passes);
  [[nodiscard]] bool is_shared(const ptx::Editable::Input& input, const Members& operations) const;
  [[nodiscard]] bool varies(const ptx::Editable::Input& input, const Members& operations) const;

  const Cycle& cycle_;
  ptx::ByteSet written_;
  std::int64_t most_passes_;
  bool starts_next_early_;
  FusedKernel kernel_;
  std::vector<std::string> definitions_;
  std::map<std::string, std::size_t> offsets_;  ///< of pointers and sizes, by their values
  std::map<std::string, std::string> hoisted_;
  std::string prologue_, text_;
};

/// "flux, update and 3 more"
std::string name_of(const Cycle& cycle, const Members& operations);

}  // namespace lockstep::captured
