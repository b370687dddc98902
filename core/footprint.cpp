#include <algorithm>

#include <fmt/format.h>

#include <lockstep/core/footprint.hpp>

namespace lockstep {
namespace {

constexpr std::int64_t largest_radius = 16;

template <class Change>
Range declared(Range range, Change change) {
  Footprint footprint = range.footprint ? *range.footprint : Footprint();
  change(footprint);
  range.footprint = std::make_shared<const Footprint>(std::move(footprint));
  return range;
}

std::int64_t in_elements(const Range& range, std::size_t bytes) {
  return static_cast<std::int64_t>(bytes / range.buffer->element_bytes());
}

}  // namespace

Range Range::own() const {
  return declared(*this, [](Footprint&) {});
}

Range Range::offsets(std::vector<std::int64_t> from_index) const {
  std::ranges::sort(from_index);
  from_index.erase(std::unique(from_index.begin(), from_index.end()), from_index.end());
  return declared(*this, [&](Footprint& one) { one.offsets = from_index; });
}

Range Range::rows(std::int64_t count, std::int64_t pitch, std::int64_t length) const {
  return declared(*this, [&](Footprint& one) {
    one.rows = count;
    one.pitch = pitch;
    one.length = length != 0 ? length : pitch;
  });
}

Range Range::neighbourhood(std::int64_t width, std::int64_t radius) const {
  return declared(*this, [&](Footprint& one) {
    one.width = width;
    one.radius = radius;
  });
}

Range Range::overwritten() const {
  return declared(*this, [](Footprint& one) { one.is_overwritten = true; });
}

std::vector<Touch> touches_of(const Range& range) {
  const Footprint& footprint = *range.footprint;
  const std::int64_t start = in_elements(range, range.offset);
  const std::int64_t end = start + in_elements(range, range.bytes);
  const auto radius = static_cast<int>(footprint.radius);
  std::vector<Touch> touches;
  for (std::int64_t row = 0; row < footprint.rows; ++row) {
    const std::int64_t begin = start + row * footprint.pitch;
    const std::int64_t row_end = footprint.length == 0 ? end : std::min(end, begin + footprint.length);
    for (const std::int64_t offset : footprint.offsets) {
      for (int dy = -radius; dy <= radius; ++dy) {
        for (int dx = -radius; dx <= radius; ++dx)
          touches.push_back(
              {begin + offset + dy * footprint.width + dx, begin, row_end, footprint.width, dx, dy});
      }
    }
  }
  return touches;
}

std::optional<std::string> footprint_fault(const Op& op, const Range& range, bool is_written) {
  const Footprint& one = *range.footprint;
  const auto* kernel = std::get_if<Kernel>(&op.what);
  const std::int64_t size = in_elements(range, range.bytes);
  if (!std::holds_alternative<Copy>(op.what) && (kernel == nullptr || kernel->point_form.host == nullptr))
    return "says which elements each index touches, but is not a point kernel";
  if (one.offsets.empty() || one.offsets.front() < -size || one.offsets.back() > size)
    return fmt::format("needs at least one offset, and none beyond the {} elements of the range", size);
  if (one.rows < 1 || one.length < 0 || one.length > one.pitch ||
      (one.rows > 1 && (one.pitch < 1 || one.rows - 1 > (size - 1) / one.pitch)))
    return fmt::format("declares {} rows of {} elements, {} apart, in a range of {}", one.rows, one.length,
                       one.pitch, size);
  if (one.width < 0 || one.width > size || one.radius < 0 || one.radius > largest_radius ||
      (one.radius > 0 && one.width == 0))
    return fmt::format("needs a grid from 1 to {} wide, and a radius from 0 to {}", size, largest_radius);
  if (one.width != 0 && one.offsets != std::vector<std::int64_t>{0})
    return "declares both offsets and a neighbourhood";
  if (is_written && one.radius > 0) return "writes a neighbourhood, so its threads would race";
  if (!is_written && one.is_overwritten) return "calls a range overwritten, but lists it among its reads";
  return std::nullopt;
}

void mark_temporaries(const Plan& plan, const std::vector<Range>& kept) {
  for (const Segment& segment : plan) {
    for (const Op& op : segment.ops()) {
      for (const Range& range : op.writes) {
        const Range whole{range.buffer, 0, range.buffer->bytes()};
        range.buffer->is_temporary =
            range.buffer->is_scratch() && !range.buffer->is_borrowed() &&
            std::ranges::none_of(kept, [&](const Range& one) { return one.overlaps(whole); });
      }
    }
  }
}

}  // namespace lockstep
