#include <lockstep/fusion/tile_registers.hpp>

namespace lockstep::fusion {
namespace {

/// The first element of each array that the part writes or points to. Parts that work on different rows of
/// one array are alike from there.
std::map<const Buffer*, std::int64_t> origins_of(const Stage& stage, const Part& part) {
  std::map<const Buffer*, std::int64_t> origins;
  const auto lower = [&](const Buffer& array, std::int64_t element) {
    std::int64_t& origin = origins.try_emplace(&array, element).first->second;
    origin = std::min(origin, element);
  };
  for (const Channel& one : part.channels) lower(*one.array, one.first);
  for (const Phase& phase : part.phases) {
    for (const Step& step : phase.steps) {
      for (const Pointer& one : stage.operations[step.operation].pointers) {
        if (one.array)
          lower(*one.array,
                (one.address - one.array->data()) / static_cast<std::ptrdiff_t>(one.array->element_bytes()));
      }
    }
  }
  return origins;
}

}  // namespace

TileRegisters::TileRegisters(KernelWriter& out, const Stage& stage, const Part& part, const TileLoop& loop,
                             const Tiling& tiling)
    : depth(part.has_stencils() ? tiling.depth : 1),
      threads_across(part.width != 0 ? tiling.columns : tiling.threads),
      out_(out),
      stage_(stage),
      part_(part),
      threads_(tiling.threads) {
  if (out.options.is_for_twins) origins_ = origins_of(stage, part);
  for (const TileLoop::Sweep& sweep : loop.sweeps)
    bank_bytes_ = std::max(bank_bytes_, lay_out(sweep.stencils));
}

std::vector<std::string> TileRegisters::lanes_of(int channel, int point, const char* prefix) const {
  std::vector<std::string> names(Lanes(*part_.channels[channel].array).count);
  for (std::size_t lane = 0; lane < names.size(); ++lane)
    names[lane] =
        fmt::format("{}{}_{}_{}", prefix, channel, part_.channels[channel].is_scalar ? 0 : point, lane);
  return names;
}

TileRegisters::Owner TileRegisters::owner_of(const Link& link, int point) const {
  const int along = point + (part_.width != 0 ? link.y : link.x);
  const auto threads = static_cast<int>(ptx::floor_of(along, depth));
  return {part_.width != 0 ? threads * threads_across + link.x : threads, along - threads * depth};
}

std::int64_t TileRegisters::origin_of(const Buffer* array) const {
  return origins_.contains(array) ? origins_.at(array) : 0;
}

std::string TileRegisters::address_of(const Buffer* array, Side side, std::byte* unnamed) {
  return out_.address_of(
      {array, side, unnamed,
       array != nullptr ? origin_of(array) * static_cast<std::ptrdiff_t>(array->element_bytes()) : 0});
}

void TileRegisters::write_address(const TileLoop::Move& move, int point) {
  const Channel& one = part_.channels[move.channel];
  const auto size = static_cast<std::int64_t>(one.array->element_bytes());
  out_.line("ld.param.u64 %ls_address, [{}];", address_of(one.array.get(), move.side));
  if (!one.is_scalar) out_.line("mad.wide.s32 %ls_address, %ls_first_point, {}, %ls_address;", size);
  out_.line("add.s64 %ls_address, %ls_address, {};",
            (one.first - origin_of(one.array.get()) + offset_of(point)) * size);
}

// The threads at the ends of a tile read beyond the values, so those have a margin.
std::size_t TileRegisters::lay_out(const std::vector<Link>& stencils) {
  constexpr std::size_t alignment = 16;
  published_.clear();
  std::size_t bytes = 0, margin = 0;
  for (const Link& link : stencils) {
    for (int point = 0; point < depth; ++point) {
      const Owner owner = owner_of(link, point);
      margin = std::max(margin, (std::abs(owner.thread) * link.array->element_bytes() + alignment - 1) /
                                    alignment * alignment);
      if (owner.thread != 0 && published_.try_emplace({link.channel, owner.point}, bytes).second)
        bytes += threads_ * link.array->element_bytes();
    }
  }
  for (auto& [what, offset] : published_) offset += margin;
  return bytes + 2 * margin;
}

// A thread's own values are copied as well, since a sweep may overwrite one point before it computes the
// next.
void TileRegisters::write_exchange(const std::vector<Link>& stencils) {
  lay_out(stencils);
  out_.line("sub.u32 %ls_bank, {}, %ls_bank;", bank_bytes_);
  std::set<int> channels;
  for (const Link& link : stencils) channels.insert(link.channel);
  for (const int channel : channels) {
    const Lanes lanes(*part_.channels[channel].array);
    out_.line(
        ".reg .b32 %at{0}; mov.u32 %at{0}, {1}; mad.lo.u32 %at{0}, %ls_tid, {2}, %at{0}; add.u32 %at{0}, "
        "%at{0}, %ls_bank;",
        channel, ptx::Editable::shared_memory, lanes.element_bytes());
    for (int point = 0; point < depth; ++point) {
      const std::vector<std::string> own = lanes_of(channel, point), old = lanes_of(channel, point, "%old");
      const auto offset = published_.find({channel, point});
      for (int lane = 0; lane < lanes.count; ++lane) {
        out_.line(".reg .b{0} {1}; mov.b{0} {1}, {2};", lanes.register_bits(), old[lane], own[lane]);
        if (offset != published_.end())
          out_.line("st.shared.u{} [%at{}+{}], {};", 8 * lanes.bytes, channel,
                    offset->second + std::size_t{1} * lane * lanes.bytes, own[lane]);
      }
    }
  }
  out_.line("bar.sync 0;");
}

void TileRegisters::add_neighbour(const Step& step, const Link& link, int point,
                                  PointCall::Neighbour& to) const {
  PointCall::Neighbour::Source source;
  if (const Owner owner = owner_of(link, point); owner.thread == 0) {
    source.lanes = lanes_of(link.channel, owner.point, "%old");
  } else {
    source.shared_register = fmt::format("%at{}", link.channel);
    source.shared_offset =
        published_.at({link.channel, owner.point}) + owner.thread * link.array->element_bytes();
  }
  // In a narrow grid, or between short rows, two links can have one offset, and each holds only where it
  // applies.
  bool has_rival = false;
  std::int64_t begin = link.begin, end = link.end;
  for (const Link& other : step.links) {
    if (other.array != link.array || other.first != link.first || static_cast<const Touch&>(other) == link)
      continue;
    std::tie(has_rival, begin, end) =
        std::tuple(true, std::min(begin, other.begin), std::max(end, other.end));
  }
  if (has_rival || part_.leaves_its_channel(link)) {
    const std::int64_t first = part_.channels[link.channel].first;
    source.points = {std::max(link.begin, first) - link.first,
                     std::min(link.end, first + part_.points) - link.first - 1};
    to.points_in_array = {begin - link.first, end - link.first - 1};
  }
  if (has_rival && link.width != 0) source.columns = {-link.dx, link.width - link.dx - 1};
  if (std::ranges::count(to.sources, source) == 0) to.sources.push_back(std::move(source));
}

PointCall TileRegisters::call_of(const Step& step, int point, bool is_far_from_edges) {
  const Operation& operation = stage_.operations[step.operation];
  PointCall call = call_in_memory(operation, out_.options.architecture, [&](const Pointer& one) {
    const Buffer* array = one.array.get();
    return Placed{address_of(array, Side::memory, array == nullptr ? one.address : nullptr),
                  origin_of(array)};
  });
  if (call.code) out_.define(call.code->definitions);
  call.is_memory_constant = stage_.kind == Stage::Kind::fused;
  call.shift = step.shift;
  for (const Link& link : step.links) {
    const auto array =
        std::ranges::find(call.arrays, address_of(link.array.get(), Side::memory), &PointCall::Array::slot);
    if (array == call.arrays.end() || link.channel == Link::in_memory) continue;
    array->is_written = true;
    const std::int64_t first = link.first - origin_of(link.array.get());
    if (link.is_stencil()) {
      add_neighbour(step, link, point, array->neighbours[first]);
      continue;
    }
    const PointCall::Held own{first, link.use == Access::Use::reads_any, lanes_of(link.channel, point)};
    if (std::ranges::count(array->held, own) == 0) array->held.push_back(own);
  }
  for (PointCall::Array& array : call.arrays) {
    for (const PointCall::Held& own : array.held) array.neighbours.erase(own.first);
  }
  if (step.is_scalar) return call;
  const bool is_grid = part_.width != 0;
  const int edge = !is_far_from_edges ? 0 : is_grid ? edge_of_a_grid : edge_of_a_row;
  const auto within = [&](std::int64_t count, int from_first) {
    return ptx::Bounds{edge - from_first, count - 1 - edge - from_first};
  };
  call.x.bounds = is_grid ? within(part_.width, 0) : within(part_.points, point);
  if (is_grid) call.y.bounds = within(part_.points / part_.width, point);
  call.width = part_.width;
  call.offset = offset_of(point);
  return call;
}

}  // namespace lockstep::fusion
