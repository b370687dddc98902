// The operations of a plan, as the scheduler sees them.
#pragma once

#include <lockstep/core/footprint.hpp>

namespace lockstep::fusion {

/// What a task does with the elements at one offset of one row.
struct Access : Touch {
  enum class Use { reads, reads_any, updates, overwrites };

  std::shared_ptr<Buffer> array;
  Use use = Use::reads;

  [[nodiscard]] bool writes() const { return use == Use::updates || use == Use::overwrites; }
};

/// An operation, or one row of it. It calls the functor with `shift` plus each index below `points`.
struct Task {
  std::int64_t shift = 0, points = 0;
  std::vector<Access> accesses{};
};

/// A word of a kernel's arguments that holds an address.
struct Pointer {
  std::size_t word = 0;
  std::shared_ptr<Buffer> array{};  ///< null for memory that the plan does not name
  std::byte* address = nullptr;
};

struct Operation {
  enum class Role {
    fusable,     ///< it says which elements it writes
    standalone,  ///< a point kernel that can only run beside others
    other,
  };

  Op op;
  Role role = Role::other;
  std::string why_not_fusable{};
  std::vector<Task> tasks{};  ///< unless its role is `other`
  std::vector<Pointer> pointers{};
  bool may_read_anything = false;
};

std::vector<Operation> analyse(const Segment& step);

/// Makes it run with its arrays in memory.
void demote(Operation& operation, std::string why);

/// The indices of a point kernel, or of a copy.
Domain domain_of(const Op& op);
/// The arguments of a kernel, padded to whole words.
std::vector<std::uint64_t> words_of(const Op& op);

}  // namespace lockstep::fusion
