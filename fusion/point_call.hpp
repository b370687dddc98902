// One call of a functor, as PTX in which its members are constants and some elements are not in memory.
#pragma once

#include <lockstep/fusion/operation.hpp>
#include <lockstep/ptx/rewrite/editable.hpp>
#include <lockstep/ptx/rewrite/known_value.hpp>

namespace lockstep::fusion {

/// An element is held in pieces of one size, each in a register of at least 32 bits.
struct Lanes {
  explicit Lanes(const Buffer& array);
  Lanes(int lanes, int bytes_of_one) : count(lanes), bytes(bytes_of_one) {}

  int count, bytes;

  [[nodiscard]] int element_bytes() const { return count * bytes; }
  [[nodiscard]] int register_bits() const { return bytes == 8 ? 64 : 32; }
};

struct PointCall {
  static constexpr ptx::Bounds always{INT32_MIN, INT32_MAX};
  /// What `Editable::arguments` holds. It is only compared with addresses that are computed from it.
  static constexpr int functor_address = 1 << 20;

  /// An element that the code round the call holds in registers.
  struct Held {
    std::int64_t first = 0;  ///< from the array's pointer, for the point 0
    bool is_fixed = false;   ///< it is the same for all points
    std::vector<std::string> lanes{};

    bool operator==(const Held&) const = default;
  };

  /// An element of another point, which is only read. Where no source has it, it is in memory.
  struct Neighbour {
    struct Source {
      std::vector<std::string> lanes{};
      std::string shared_register{};  ///< with an offset, its address if it has no lanes
      std::size_t shared_offset = 0;
      ptx::Bounds points = always, columns = always;  ///< for which this is that element

      bool operator==(const Source&) const = default;
    };

    std::vector<Source> sources{};
    ptx::Bounds points_in_array = always;
  };

  struct Array {
    std::string slot;              ///< the address of the kernel's argument that points to it
    std::optional<Lanes> lanes{};  ///< unless it is memory that the plan does not name
    bool is_written = false;       ///< by the fused kernel, so that each access must be followed
    std::vector<Held> held{};
    std::map<std::int64_t, Neighbour> neighbours{};  ///< by `Held::first`
  };

  /// A word of the functor that points into an array.
  struct Member {
    std::size_t word = 0, array = 0;
    std::ptrdiff_t offset = 0;
  };

  /// If it is null, this copies an element of its second member to its first.
  std::shared_ptr<const ptx::Editable> code;
  std::vector<std::uint64_t> words{};  ///< of the functor, with 0 for a pointer
  std::vector<Member> pointers{};
  std::vector<Array> arrays{};
  /// The point is `x + width * y + offset`, and the functor's index is that plus `shift`.
  ptx::Symbol x{"%ls_x", {}}, y{"%ls_y", {}};
  std::int64_t width = 0, offset = 0, shift = 0;
  bool is_memory_constant = false;  ///< while the kernel runs, wherever the call reads it

  static std::string pointer_name(std::size_t array) { return fmt::format("%ls_array{}", array); }

  /// Equal for two calls that have the same code.
  [[nodiscard]] std::string outline() const;
  /// A block that gives `body`, which is from `InlinedCall`, the pointers that it uses.
  [[nodiscard]] std::string text_of(const ptx::Body& body) const;
};

/// Where a fused kernel has the pointer to an array, and to which element that points.
struct Placed {
  std::string slot;
  std::int64_t origin = 0;
};

/// The call of a point kernel or a copy at the point 0, with all its arrays in memory. Throws `NotSupported`.
/// An architecture of 0 stands for the newest that the kernel was compiled for.
PointCall call_in_memory(const Operation& operation, int architecture,
                         const std::function<Placed(const Pointer&)>& place);

struct InlinedCall {
  /// What must be right for the call to be safe and quick, if its results are not wanted.
  enum class Needs { nothing, an_index, values };

  /// Throws `NotSupported` if an access to a written array cannot be followed.
  explicit InlinedCall(const PointCall& call);

  ptx::Body body;
  Needs needs = Needs::nothing;
};

}  // namespace lockstep::fusion
