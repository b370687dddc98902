// Decides which operations can share a stage.
#pragma once

#include <map>
#include <set>

#include <lockstep/fusion/operation.hpp>

namespace lockstep::fusion {

/// The elements of one array that a stage writes: for each first element, the number of points.
using WrittenRows = std::map<std::int64_t, std::int64_t>;

/// The rows that the indices below `points` meet through `access`.
std::vector<WrittenRows::value_type> rows_met(const WrittenRows& rows, const Access& access,
                                              std::int64_t points);

/// The accesses of a stage so far. Within a stage, each point of a row that is written belongs to one thread,
/// and is read only by that thread and by those nearby.
class Boundaries {
 public:
  /// Adds the operation, or says why a kernel must end before it.
  std::optional<std::string> try_add(const Operation& operation);

  /// Null if the stage does not write the array.
  [[nodiscard]] const WrittenRows* rows_of(const Buffer* array) const;

 private:
  struct Read {
    Access access;
    std::int64_t points;
    bool operator<(const Read& other) const {
      return std::tie(static_cast<const Touch&>(access), access.use, points) <
             std::tie(static_cast<const Touch&>(other.access), other.access.use, other.points);
    }
  };
  struct Uses {
    WrittenRows rows;
    std::set<Read> reads;
  };
  /// What all the tasks of a stage must agree on.
  struct Shape {
    std::int64_t width = 0;  ///< of the grids of its stencils; -1 if they have offsets
    std::set<std::int64_t> sizes;
    bool writes_scalars = false;
  };

  static std::optional<std::string> add_row(WrittenRows& rows, std::int64_t first, std::int64_t points);
  static std::optional<std::string> check(const Read& read, const WrittenRows& rows, Shape& shape);

  std::map<const Buffer*, Uses> uses_;
  Shape shape_;
};

}  // namespace lockstep::fusion
