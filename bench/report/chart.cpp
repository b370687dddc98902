#include <algorithm>
#include <cmath>
#include <limits>

#include <fmt/format.h>

#include <lockstep/bench/report/chart.hpp>
#include <lockstep/core/support/text.hpp>

namespace lockstep {
namespace {

using Point = std::array<double, 2>;

constexpr double chart_width = 860, chart_height = 420;
constexpr double plot_left = 72, plot_right = 680, plot_top = 36, plot_bottom = 372;
constexpr double legend_left = plot_right + 42, legend_pitch = 18;

bool can_show(const Chart::Axis& axis, double value) {
  return std::isfinite(value) && (!axis.logarithmic || value > 0);
}

/// Of each run of points in one column of pixels it keeps the lowest and the highest, in their order.
std::vector<Point> thinned(const std::vector<Point>& pixels) {
  std::vector<Point> kept;
  for (auto first = pixels.begin(); first != pixels.end();) {
    const auto end =
        std::find_if(first, pixels.end(), [&](const Point& p) { return std::abs(p[0] - (*first)[0]) >= 1; });
    const auto [low, high] =
        std::minmax_element(first, end, [](const Point& a, const Point& b) { return a[1] < b[1]; });
    kept.push_back(*std::min(low, high));
    if (low != high) kept.push_back(*std::max(low, high));
    first = end;
  }
  return kept;
}

/// The picture grows to hold its legend.
Point picture_size(const std::vector<Chart::Line>& lines) {
  constexpr double letter_width = 7;
  std::size_t longest = 0;
  for (const Chart::Line& line : lines) longest = std::max(longest, line.name.size());
  return {std::max(chart_width, legend_left + letter_width * static_cast<double>(longest)),
          std::max(chart_height, plot_top + legend_pitch * static_cast<double>(lines.size() + 1))};
}

std::string draw_axes(const Chart& chart, const Scale& x, const Scale& y) {
  std::string svg;
  for (const double tick : x.ticks()) {
    svg += fmt::format(R"(<path d="M{:.1f} {}V{}" stroke="#e4e4e4"/>)", x(tick), plot_top, plot_bottom);
    svg += svg_text(x(tick), plot_bottom + 16, tick_label(tick), "middle");
  }
  for (const double tick : y.ticks()) {
    svg += fmt::format(R"(<path d="M{} {:.1f}H{}" stroke="#e4e4e4"/>)", plot_left, y(tick), plot_right);
    svg += svg_text(plot_left - 6, y(tick) + 4, tick_label(tick), "end");
  }
  svg += fmt::format(R"(<path d="M{} {}V{}H{}" fill="none" stroke="#555"/>)", plot_left, plot_top,
                     plot_bottom, plot_right);
  svg += svg_text((plot_left + plot_right) / 2, chart_height - 12, chart.x.label, "middle");
  return svg + R"svg(<g transform="rotate(-90)">)svg" +
         svg_text(-(plot_top + plot_bottom) / 2, 16, chart.y.label, "middle") + "</g>";
}

}  // namespace

Scale::Scale(double low, double high, bool logarithmic, double from, double to)
    : low_(logarithmic ? std::log10(low) : low),
      high_(logarithmic ? std::log10(high) : high),
      logarithmic_(logarithmic),
      from_(from),
      to_(to) {
  if (!std::isfinite(high_ - low_)) low_ = high_ = 0;
  if (high_ - low_ <= 1e-9 * std::abs(high_)) {
    const double room = 0.5 + 0.01 * std::abs(high_);
    low_ -= room;
    high_ += room;
  }
}

double Scale::operator()(double value) const {
  return from_ + ((logarithmic_ ? std::log10(value) : value) - low_) / (high_ - low_) * (to_ - from_);
}

std::vector<double> Scale::ticks() const {
  std::vector<double> values;
  const double span = high_ - low_;
  if (logarithmic_ && span >= 0.7) {
    const int every = static_cast<int>(span / 8) + 1;
    for (int power = static_cast<int>(std::floor(low_)); power <= high_; ++power) {
      for (const double digit : {1, 2, 5}) {
        const double at = power + std::log10(digit);
        if (at >= low_ && at <= high_ && power % every == 0 && (digit == 1 || span < 2.5))
          values.push_back(digit * std::pow(10, power));
      }
    }
    return values;
  }
  const double low = logarithmic_ ? std::pow(10, low_) : low_;
  const double high = logarithmic_ ? std::pow(10, high_) : high_;
  const double decade = std::pow(10, std::floor(std::log10((high - low) / 4)));
  const double fits = (high - low) / 4 / decade;
  const double step = decade * (fits >= 5 ? 5 : fits >= 2 ? 2 : 1);
  for (auto k = std::llround(std::ceil(low / step)); static_cast<double>(k) * step <= high; ++k)
    values.push_back(static_cast<double>(k) * step);
  return values;
}

std::string tick_label(double value) {
  return value >= 1000 && value < 1e7 ? figure(value) : fmt::format("{:.6g}", value);
}

const char* chart_colour(std::size_t index) {
  constexpr std::array colours{"#1f6fb4", "#d9541e", "#2a9d52", "#8e44ad", "#b8860b", "#17a2b8", "#e0569a",
                               "#6b4a32", "#7f8c1a", "#5560e0", "#888888", "#c01c28", "#111111"};
  return colours.at(index % colours.size());
}

std::string open_svg(double picture_width, double picture_height, const std::string& title) {
  return fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {0} {1}" width="{0}" height="{1}" role="img" )"
      R"(font-family="sans-serif" font-size="12" fill="#222"><title>{2}</title><rect width="100%" height="100%" fill="#fff"/>)"
      R"(<text x="8" y="20" font-size="14" font-weight="bold">{2}</text>)",
      picture_width, picture_height, xml_escaped(title));
}

std::string svg_text(double x, double y, const std::string& text, const char* anchor) {
  return fmt::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}">{}</text>)", x, y, anchor,
                     xml_escaped(text));
}

void Chart::sort_points() {
  for (Line& line : lines) std::sort(line.points.begin(), line.points.end());
}

std::string Chart::to_svg() const {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  Point low{x.from_zero ? 0 : infinity, y.from_zero ? 0 : infinity};
  Point high{-infinity, -infinity};
  std::vector<Line> shown = lines;
  for (Line& line : shown) {
    std::erase_if(line.points, [&](const Point& p) { return !can_show(x, p[0]) || !can_show(y, p[1]); });
    for (const Point& p : line.points) {
      low = {std::min(low[0], p[0]), std::min(low[1], p[1])};
      high = {std::max(high[0], p[0]), std::max(high[1], p[1])};
    }
  }
  if (y.logarithmic) low[1] = std::max(low[1], 1e-18 * high[1]);  // what lies below is rounding
  const Scale across(low[0], high[0], x.logarithmic, plot_left + 6, plot_right - 6);
  const Scale up(low[1], high[1], y.logarithmic, plot_bottom - 8, plot_top + 8);

  const Point size = picture_size(shown);
  std::string svg = open_svg(size[0], size[1], title) + draw_axes(*this, across, up);
  for (std::size_t index = 0; index < shown.size(); ++index) {
    std::vector<Point> pixels;
    for (const Point& p : shown[index].points)
      pixels.push_back({across(p[0]), std::min(up(p[1]), plot_bottom)});
    std::string path;
    for (const Point& p : thinned(pixels)) {
      path += fmt::format("{}{:.1f} {:.1f}", path.empty() ? 'M' : 'L', p[0], p[1]);
      if (pixels.size() <= 20)
        svg += fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="3" fill="{}"/>)", p[0], p[1],
                           chart_colour(index));
    }
    const double key = plot_top + 10 + legend_pitch * static_cast<double>(index);
    svg += fmt::format(R"(<path d="{}M{} {}h22" fill="none" stroke="{}" stroke-width="1.7"{}/>)", path,
                       plot_right + 14, key, chart_colour(index),
                       shown[index].dashed ? R"( stroke-dasharray="5 3")" : "");
    svg += svg_text(legend_left, key + 4, shown[index].name);
  }
  return svg + "</svg>\n";
}

}  // namespace lockstep
