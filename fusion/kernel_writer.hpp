// What the parts of one fused kernel of functors share while their PTX is written.
#pragma once

#include <fmt/format.h>

#include <lockstep/fusion/source.hpp>

namespace lockstep::fusion {

/// The code round a part declares `%ls_tile`, `%ls_tid`, `%ls_passes`, `%ls_slots` and the predicate
/// `%ls_if`.
class KernelWriter {
 public:
  struct Options {
    int architecture = 0;
    /// The text then only tells unlike parts apart, and is quick to write.
    bool is_an_outline = false;
    /// Each array is counted from the first element that the part uses, so that other parts can share the
    /// code.
    bool is_for_twins = false;
  };

  explicit KernelWriter(const Options& chosen) : options(chosen) {}

  template <class... Values>
  void line(fmt::format_string<Values...> format, Values&&... values) {
    fmt::format_to(std::back_inserter(source.text), format, std::forward<Values>(values)...);
    source.text += '\n';
  }

  /// The address of the argument that holds the pointer.
  std::string address_of(const Slot& slot) {
    const auto [known, is_new] = slot_numbers_.try_emplace(slot, source.slots.size());
    if (is_new) source.slots.push_back(slot);
    return fmt::format("%ls_slots+{}", sizeof(void*) * known->second);
  }

  /// Functions and tables, each after those that it uses.
  void define(const std::vector<std::string>& more) {
    for (const std::string& one : more) {
      if (std::ranges::count(definitions, one) == 0) definitions.push_back(one);
    }
  }

  const Options options;
  Source source;
  std::vector<std::string> definitions;

 private:
  std::map<Slot, std::size_t> slot_numbers_;
};

/// A block that does the work of the tile `%ls_tile` of a part, and then ends the thread.
void write_part(KernelWriter& out, const Stage& stage, const Part& part, const Tiling& tiling);

}  // namespace lockstep::fusion
