#include <algorithm>
#include <cmath>
#include <numeric>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <lockstep/verify/audit/footprint_search.hpp>

namespace lockstep::audit {
namespace {

constexpr std::int64_t indices_tried = 4096, widest_stencil = 4, most_rows = 16;
/// Each attempt copies the arrays, and the widths of a large grid are many.
constexpr std::int64_t most_elements_copied = 40'000'000;

/// From the narrowest to the widest.
std::vector<Suggestion> candidates_for(const Range& range, bool is_written, std::int64_t points) {
  const auto size = static_cast<std::int64_t>(range.bytes / range.buffer->element_bytes());
  const bool has_rows = size > points && size % points == 0 && size / points <= most_rows;
  const Range base = has_rows ? range.rows(size / points, points) : range.own();
  const std::string rows = has_rows ? fmt::format(".rows({}, {})", size / points, points) : "";
  std::vector<Suggestion> all;
  if (is_written) all.push_back({base.overwritten(), true, rows + ".overwritten()"});
  all.push_back({base, is_written, has_rows ? rows : ".own()"});
  if (is_written) return all;
  for (std::int64_t radius = 1; radius <= std::min(widest_stencil, size); ++radius) {
    std::vector<std::int64_t> offsets(2 * radius + 1);
    std::iota(offsets.begin(), offsets.end(), -radius);
    all.push_back(
        {base.offsets(offsets), false, fmt::format("{}.offsets({{{}}})", rows, fmt::join(offsets, ", "))});
  }
  for (std::int64_t side = std::llround(std::sqrt(points)); side > 2; --side) {
    for (std::int64_t radius = 1; points % side == 0 && radius <= 2; ++radius) {
      for (const std::int64_t width : {side, points / side})
        all.push_back({base.neighbourhood(width, radius), false,
                       fmt::format("{}.neighbourhood({}{})", rows, width, radius > 1 ? ", 2" : "")});
    }
  }
  all.resize(std::min<std::size_t>(all.size(), std::max<std::int64_t>(most_elements_copied / size, 6)));
  return all;
}

bool has_reals(const Range& range) {
  return range.buffer->type.scalar == Scalar::f64 || range.buffer->type.scalar == Scalar::f32;
}

}  // namespace

// A wrong candidate lets the kernel read poison, although the kernel is correct. So the poison is slight.
std::vector<Suggestion> search_footprints(const Op& op, Isolation& isolation,
                                          const std::vector<Range>& written) {
  const std::int64_t points = std::get<Kernel>(op.what).point_form.domain.points;
  const auto is_missing = [&](const Range& range) {
    return !range.footprint && std::ranges::count(written, range.buffer, &Range::buffer) > 0 &&
           range.bytes >= points * range.buffer->element_bytes();
  };
  std::vector<Suggestion> found;
  Op declared = op;
  // Results can be compared only once every write has a footprint, so each starts with its widest.
  for (Range& range : declared.writes) {
    if (!range.footprint && !is_missing(range)) return {};
    if (!range.footprint) range = candidates_for(range, true, points).back().range;
  }
  for (const bool is_written : {true, false}) {
    std::vector<Range>& tried = is_written ? declared.writes : declared.reads;
    for (std::size_t i = 0; i < tried.size(); ++i) {
      const Range& range = (is_written ? op.writes : op.reads)[i];
      if (!is_missing(range)) continue;
      if (!has_reals(range)) return {};
      const std::vector<Suggestion> candidates = candidates_for(range, is_written, points);
      const auto fit = std::ranges::find_if(candidates, [&](const Suggestion& one) {
        tried[i] = one.range;
        return !isolation.attempt(declared, {range.buffer.get()}, Poison::slight, indices_tried);
      });
      if (fit == candidates.end()) return {};
      found.push_back(*fit);
    }
  }
  return found;
}

}  // namespace lockstep::audit
