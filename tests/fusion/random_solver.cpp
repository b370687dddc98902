#include <algorithm>
#include <cmath>
#include <random>

#include <lockstep/tests/fusion/kernels.hpp>
#include <lockstep/tests/fusion/random_solver.hpp>

namespace lockstep::test {
namespace {

class Builder {
 public:
  Builder(unsigned seed, Place place) : random_(seed), is_rough_(seed % 2 != 0), place_(place) {
    if (one_in(3)) {
      width_ = near({2, 16, 28, 32, 56, 64, 120, 128});
      points_ = width_ * near({2, 16, 28, 32, 56, 64});
    } else {
      points_ = one_in(4) ? 2 + below(5000) : near({3, 32, 64, 128, 240, 256, 496, 512, 1024, 2048});
    }
    for (std::int64_t k = 0, count = 3 + below(4); k < count; ++k) add_array(k < 2 || one_in(3));
    solver_.state.emplace_back("scalar", scalar_);
  }

  Solver build() {
    std::vector<Op> ops;
    for (std::int64_t count = 2 + below(11); std::ssize(ops) < count;) {
      // The last operation writes the state, so that the step does something.
      Rows& out = arrays_[std::ssize(ops) + 1 == count ? 0 : below(std::ssize(arrays_))];
      ops.push_back(any_op(out));
      ops.back().name += std::to_string(ops.size());
    }
    solver_.step = {Segment("step", std::move(ops))};
    return solver_;
  }

 private:
  /// Two rows, with a gap.
  struct Rows {
    Array<double> values;
    std::int64_t pitch;
    std::array<bool, 2> is_written;
  };

  std::int64_t below(std::int64_t end) {
    return static_cast<std::int64_t>(random_() % static_cast<unsigned>(end));
  }
  bool one_in(int count) { return below(count) == 0; }
  std::int64_t near(const std::vector<std::int64_t>& edges) {
    const std::int64_t edge = edges[below(std::ssize(edges))];
    return edge - 1 + below(3);
  }

  void add_array(bool is_state) {
    const std::int64_t pitch = points_ + (one_in(2) ? 0 : below(9));
    std::vector<double> start(2 * pitch);
    for (double& value : start) value = static_cast<double>(below(1000)) / 77;
    arrays_.push_back({is_state ? Array<double>(place_, start) : Array<double>(place_, start.size()),
                       pitch,
                       {is_state, is_state}});
    if (is_state) solver_.state.emplace_back("x" + std::to_string(arrays_.size()), arrays_.back().values);
  }

  [[nodiscard]] Range range_of(const Rows& array, std::int64_t row, bool both) const {
    return both ? array.values.range().rows(2, array.pitch, points_)
                : array.values.range(row * array.pitch, points_).own();
  }

  Range perhaps_silent(Range range) {
    if (is_rough_ && one_in(8)) range.footprint.reset();
    return range;
  }

  /// One whose two rows have values. The first two arrays are in the state.
  const Rows& source_for(const Rows& out) {
    for (;;) {
      const Rows& one = arrays_[below(std::ssize(arrays_))];
      if (&one != &out && one.is_written[0] && one.is_written[1]) return one;
    }
  }

  Term any_term(const Rows& out, bool both, std::vector<Range>& reads) {
    if (one_in(5)) return {};
    if (one_in(8)) {
      reads.push_back(scalar_.range());
      return {scalar_.data(), 1, 0, 0};
    }
    const Rows& from = source_for(out);
    const std::int64_t row = both ? 0 : below(2);
    Term term{.row = from.values.data() + row * from.pitch, .length = points_, .pitch = from.pitch};
    Range range = range_of(from, row, both);
    if (is_rough_ && one_in(10)) {
      term.offset = points_ - 1;
      term.stride = -1;
      range.footprint.reset();
    } else if (width_ != 0 && one_in(3)) {
      const std::int64_t radius = one_in(5) ? 2 : 1;
      term.width = width_;
      term.dx = below(2 * radius + 1) - radius;
      term.offset = (below(2 * radius + 1) - radius) * width_ + term.dx;
      range = range.neighbourhood(width_, radius);
    } else if ((width_ == 0 || is_rough_) && one_in(2)) {
      const std::int64_t reach = std::min<std::int64_t>(is_rough_ && one_in(8) ? 40 : 3, points_);
      term.offset = below(2 * reach + 1) - reach;
      range = range.offsets({term.offset});
    }
    reads.push_back(perhaps_silent(range));
    return term;
  }

  Op any_op(Rows& out) {
    if (is_rough_ && one_in(12)) return {"barrier", Barrier{}};
    if (is_rough_ && one_in(8)) {
      const Rows& from = source_for(out);
      return {"mean",
              point_kernel(Mean{scalar_.data(), from.values.data(), points_}, 1),
              {from.values.range(0, points_)},
              {scalar_.range().overwritten()}};
    }
    if (one_in(10))
      return {
          "tick", point_kernel(Blend{.out = scalar_.data(), .keep = 0.9}, 1), {}, {scalar_.range().own()}};
    const bool both = one_in(2);
    const std::int64_t row = both ? 0 : below(2);
    const bool has_values = both ? out.is_written[0] && out.is_written[1] : out.is_written.at(row);
    out.is_written.at(row) = out.is_written.at(both ? 1 : row) = true;
    if (!both && one_in(5)) {
      const Rows& from = source_for(out);
      return {"copy",
              Copy{},
              {from.values.range(from.pitch, points_)},
              {out.values.range(row * out.pitch, points_)}};
    }
    std::vector<Range> reads;
    const Blend blend{out.values.data() + row * out.pitch, any_term(out, both, reads),
                      any_term(out, both, reads),          any_term(out, both, reads),
                      has_values && one_in(2) ? 0.25 : 0,  both ? out.pitch : 0};
    const Range written = range_of(out, row, both);
    return {"blend",
            point_kernel(blend, points_),
            reads,
            {perhaps_silent(blend.keep == 0 && !one_in(5) ? written.overwritten() : written)}};
  }

  std::mt19937 random_;
  bool is_rough_;
  Place place_;
  std::int64_t points_ = 0, width_ = 0;
  Array<double> scalar_{place_, std::vector{0.5}};
  std::vector<Rows> arrays_;
  Solver solver_;
};

}  // namespace

Definition random_solver(unsigned seed) {
  return {"random",
          [seed](const Settings& settings) { return Builder(seed, settings.place()).build(); },
          {},
          1000,
          1 + seed * 7 % 41};
}

}  // namespace lockstep::test
