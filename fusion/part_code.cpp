// Writes a `TileLoop` as PTX.
#include <fmt/ranges.h>

#include <lockstep/fusion/pass_table.hpp>
#include <lockstep/fusion/tile_registers.hpp>

namespace lockstep::fusion {
namespace {

using Needs = InlinedCall::Needs;

/// The length of the shortest stretch that repeats at the start, and how often it comes. Rolling that into a
/// loop keeps the code short.
std::pair<std::size_t, std::size_t> repetition_in(std::span<const std::string> calls) {
  constexpr std::size_t shortest = 8;
  for (std::size_t period = shortest; 2 * period <= calls.size(); ++period) {
    const std::size_t same = std::ranges::mismatch(calls, calls.subspan(period)).in1 - calls.begin();
    if (same >= period) return {period, 1 + same / period};
  }
  return {1, 1};
}

class PartWriter {
 public:
  PartWriter(KernelWriter& out, const Stage& stage, const Part& part, const Tiling& tiling)
      : out_(out),
        stage_(stage),
        part_(part),
        tiling_(tiling),
        tiles_(part, tiling, 0),
        loop_(part),
        registers_(out, stage, part, loop_, tiling),
        table_(registers_.shared_bytes(), scalars()) {}

  void write() {
    out_.line(
        "{{ .reg .b32 %ls_x, %ls_y, %ls_first_point, %ls_pass, %ls_halo, %ls_margin, %ls_bank, %ls_column, "
        "%ls_row;");
    out_.line(".reg .b64 %ls_address; .reg .pred %ls_is_inner;");
    for (int channel = 0; channel < std::ssize(part_.channels); ++channel) {
      for (int point = 0; point < registers_.points_of(channel); ++point)
        out_.line(".reg .b{} {};", bits_of(channel), fmt::join(registers_.lanes_of(channel, point), ", "));
    }
    write_position();
    write_loads(true, false);
    const std::size_t start = out_.source.text.size();
    if (has_inner_tiles()) {
      out_.line("@!%ls_is_inner bra $ls_near_an_edge;");
      if (!out_.options.is_an_outline) write_tile(true);
      out_.line("$ls_near_an_edge:");
    }
    write_tile(false);
    out_.line("}}");
    out_.source.text.insert(start, table_.code_for(loop_, tiling_.threads));
    out_.source.shared_bytes = std::max(out_.source.shared_bytes, table_.end());
  }

 private:
  [[nodiscard]] bool is_grid() const { return part_.width != 0; }
  [[nodiscard]] int bits_of(int channel) const {
    return Lanes(*part_.channels[channel].array).register_bits();
  }

  /// Tiles that are far from all edges have their own code, in which conditions on the index are decided.
  [[nodiscard]] bool has_inner_tiles() const {
    constexpr std::int64_t few = 4;

    return part_.has_stencils() && tiles_.width >= few * tiles_.columns &&
           (!is_grid() || tiles_.height >= few * tiles_.rows);
  }

  [[nodiscard]] std::map<std::string, int> scalars() const {
    std::map<std::string, int> all;
    for (int channel = 0; channel < std::ssize(part_.channels); ++channel) {
      if (!part_.channels[channel].is_scalar) continue;
      for (const std::string& name : registers_.lanes_of(channel, 0)) all[name] = bits_of(channel);
    }
    return all;
  }

  /// `%ls_column` and `%ls_row` are those of the thread's first point in the tile.
  void write_position() {
    out_.line("mul.lo.s32 %ls_halo, %ls_passes, {}; mov.pred %ls_is_inner, 1;", part_.halo());
    if (is_grid()) {
      out_.line(
          "rem.u32 %ls_column, %ls_tid, {0}; div.u32 %ls_row, %ls_tid, {0}; mul.lo.s32 %ls_row, %ls_row, "
          "{1};",
          registers_.threads_across, registers_.depth);
      out_.line("{{ .reg .b32 %ls_own, %ls_across; mad.lo.s32 %ls_own, %ls_halo, -2, {};", tiles_.columns);
      out_.line("add.s32 %ls_across, %ls_own, {}; div.u32 %ls_across, %ls_across, %ls_own;",
                tiles_.width - 1);
      out_.line(
          "div.u32 %ls_y, %ls_tile, %ls_across; mul.lo.s32 %ls_x, %ls_y, %ls_across; sub.s32 %ls_x, "
          "%ls_tile, %ls_x; }}");
      write_axis("%ls_y", "%ls_row", tiles_.rows, tiles_.height);
    } else {
      out_.line("mul.lo.s32 %ls_column, %ls_tid, {}; mov.u32 %ls_x, %ls_tile; mov.u32 %ls_y, 0;",
                registers_.depth);
    }
    write_axis("%ls_x", "%ls_column", tiles_.columns, tiles_.width);
    out_.line("mad.lo.s32 %ls_first_point, %ls_y, {}, %ls_x;", part_.width);
  }

  /// From the number of the tile along an axis, to the position of the thread.
  void write_axis(const char* position, const char* in_tile, int size, std::int64_t of_part) {
    const int edge = is_grid() ? TileRegisters::edge_of_a_grid : TileRegisters::edge_of_a_row;
    out_.line(
        "{{ .reg .b32 %ls_own; mad.lo.s32 %ls_own, %ls_halo, -2, {1}; mul.lo.s32 {0}, {0}, %ls_own; sub.s32 "
        "{0}, {0}, %ls_halo; }}",
        position, size);
    out_.line(
        "setp.ge.and.s32 %ls_is_inner, {0}, {1}, %ls_is_inner; setp.le.and.s32 %ls_is_inner, {0}, {2}, "
        "%ls_is_inner;",
        position, edge, of_part - edge - size);
    out_.line("add.s32 {0}, {0}, {1};", position, in_tile);
  }

  /// `%ls_room{p}` is the distance of a point from the edge of the tile, or -1 beyond the part.
  void write_rooms(bool is_inner) {
    for (int point = 0; point < registers_.depth; ++point) {
      out_.line(".reg .b32 %ls_room{0}; {{ .reg .b32 %ls_distance; mov.s32 %ls_room{0}, {1};", point,
                tiles_.columns);
      const auto limit = [&](const char* position, const char* in_tile, int offset, int size,
                             std::int64_t of_part) {
        out_.line("add.s32 %ls_distance, {1}, {2}; min.s32 %ls_room{0}, %ls_room{0}, %ls_distance;", point,
                  in_tile, offset);
        out_.line("sub.s32 %ls_distance, {1}, %ls_distance; min.s32 %ls_room{0}, %ls_room{0}, %ls_distance;",
                  point, size - 1);
        if (!is_inner)
          out_.line(
              "add.s32 %ls_distance, {1}, {2}; setp.ge.u32 %ls_if, %ls_distance, {3}; @%ls_if mov.s32 "
              "%ls_room{0}, -1;",
              point, position, offset, of_part);
      };
      limit("%ls_x", "%ls_column", is_grid() ? 0 : point, tiles_.columns, tiles_.width);
      if (is_grid()) limit("%ls_y", "%ls_row", point, tiles_.rows, tiles_.height);
      out_.line("}}");
    }
  }

  void write_move(const TileLoop::Move& move, int point, bool is_load, const char* guard) {
    const Lanes lanes(*part_.channels[move.channel].array);
    registers_.write_address(move, point);
    int offset = 0;
    for (const std::string& lane : registers_.lanes_of(move.channel, point)) {
      const std::string place = fmt::format("[%ls_address+{}]", std::exchange(offset, offset + lanes.bytes));
      out_.line("{}{}.global.u{} {}, {};", guard, is_load ? "ld" : "st", 8 * lanes.bytes,
                is_load ? lane : place, is_load ? place : lane);
    }
  }

  /// A register that is written only under a guard would otherwise be kept from the start of the kernel.
  void write_zeros(int channel, int point) {
    for (const std::string& lane : registers_.lanes_of(channel, point))
      out_.line("mov.b{} {}, 0;", bits_of(channel), lane);
  }

  void write_loads(bool of_scalars, bool may_be_outside) {
    for (const TileLoop::Move& move : loop_.loads) {
      for (int point = 0;
           part_.channels[move.channel].is_scalar == of_scalars && point < registers_.points_of(move.channel);
           ++point) {
        if (may_be_outside) write_zeros(move.channel, point);
        if (may_be_outside) out_.line("setp.ge.s32 %ls_if, %ls_room{}, 0;", point);
        write_move(move, point, true, may_be_outside ? "@%ls_if " : "");
      }
    }
  }

  void write_stores(bool has_made_a_pass) {
    for (const TileLoop::Move& move : loop_.stores) {
      for (int point = 0;
           (has_made_a_pass || !move.needs_a_pass()) && point < registers_.points_of(move.channel); ++point) {
        if (part_.channels[move.channel].is_scalar) {
          out_.line("setp.eq.u32 %ls_if, %ls_tile, 0; setp.eq.and.u32 %ls_if, %ls_tid, 0, %ls_if;");
        } else if (part_.has_stencils()) {
          out_.line("setp.ge.s32 %ls_if, %ls_room{}, %ls_halo;", point);
        } else {
          out_.line("mov.pred %ls_if, 1;");
        }
        write_move(move, point, false, "@%ls_if ");
      }
    }
    out_.line("ret;");
  }

  void write_tile(bool is_inner) {
    out_.line("{{");
    if (part_.has_stencils()) {
      write_rooms(is_inner);
    } else {
      out_.line("setp.ge.s32 %ls_if, %ls_x, {}; @%ls_if ret;", part_.points);
    }
    write_loads(false, part_.has_stencils() && !is_inner);
    out_.line("setp.eq.u32 %ls_if, %ls_passes, 0; @%ls_if bra $ls_no_pass;");
    out_.line(
        "mov.u32 %ls_pass, 0; mov.u32 %ls_margin, 0; mov.u32 %ls_bank, 0;\n$ls_next_pass: .pragma "
        "\"nounroll\";\n{{");
    has_value_.assign(part_.channels.size(), false);
    for (const TileLoop::Move& move : loop_.loads) has_value_[move.channel] = true;
    for (const TileLoop::Sweep& sweep : loop_.sweeps) write_sweep(sweep, is_inner);
    out_.line("}}");
    if (stage_.repeats)
      out_.line(
          "add.u32 %ls_pass, %ls_pass, 1; setp.lt.u32 %ls_if, %ls_pass, %ls_passes; @%ls_if bra "
          "$ls_next_pass;");
    write_stores(true);
    out_.line("$ls_no_pass:");
    write_stores(false);
    out_.line("}}");
  }

  // Points whose results are not wanted compute them too if that does no harm, which spares a branch for
  // each.
  void write_sweep(const TileLoop::Sweep& sweep, bool is_inner) {
    if (!sweep.stencils.empty()) {
      out_.line("}} {{ add.s32 %ls_margin, %ls_margin, {};", sweep.shrinks);
      registers_.write_exchange(sweep.stencils);
    }
    std::vector<int> fresh;
    for (const Step& step : sweep.steps) {
      for (const Link& link : step.links) {
        if (link.writes() && !has_value_[link.channel]) has_value_[fresh.emplace_back(link.channel)] = true;
      }
    }
    for (int point = 0; point < (sweep.is_scalar ? 1 : registers_.depth); ++point) {
      for (const int channel : fresh) write_zeros(channel, point);
      Needs needs = Needs::nothing;
      const std::string calls = code_of(sweep, point, is_inner, needs);
      out_.line("{{");
      if (part_.has_stencils() && !sweep.is_scalar && needs > (is_inner ? Needs::an_index : Needs::nothing))
        out_.line("setp.lt.s32 %ls_if, %ls_room{}, %ls_margin; @%ls_if bra $ls_skip;", point);
      out_.line("{}$ls_skip: }}", calls);
    }
  }

  std::string code_of(const TileLoop::Sweep& sweep, int point, bool is_inner, Needs& needs) {
    std::vector<PointCall> calls;
    std::vector<std::string> outlines;
    for (const Step& step : sweep.steps)
      outlines.push_back(calls.emplace_back(registers_.call_of(step, point, is_inner)).outline());
    if (out_.options.is_an_outline) return fmt::format("{}\n", fmt::join(outlines, "\n"));
    std::string text;
    for (std::size_t first = 0; first < calls.size();) {
      const auto [period, turns] = repetition_in(std::span(outlines).subspan(first));
      if (turns > 1)
        text += "{ .reg .b32 %ls_turn; mov.u32 %ls_turn, 0;\n$ls_next_turn: .pragma \"nounroll\";\n";
      for (std::size_t i = first; i < first + period; ++i) {
        const InlinedCall inlined(calls[i]);
        needs = std::max(needs, inlined.needs);
        // Scalars do not change within a sweep, so all turns can share a result.
        text += stage_.repeats && !sweep.is_scalar
                    ? table_.without_uniform_work(sweep.steps[i], calls[i], inlined.body)
                    : calls[i].text_of(inlined.body);
      }
      if (turns > 1)
        text += fmt::format(
            "add.u32 %ls_turn, %ls_turn, 1; setp.lt.u32 %ls_if, %ls_turn, {}; @%ls_if bra $ls_next_turn; "
            "}}\n",
            turns);
      first += period * turns;
    }
    if (sweep.is_scalar) table_.add_scalar_sweep(sweep, text);
    return text;
  }

  KernelWriter& out_;
  const Stage& stage_;
  const Part& part_;
  const Tiling& tiling_;
  Tiles tiles_;
  TileLoop loop_;
  TileRegisters registers_;
  PassTable table_;
  std::vector<bool> has_value_;  ///< by channel, at this point of a pass
};

}  // namespace

void write_part(KernelWriter& out, const Stage& stage, const Part& part, const Tiling& tiling) {
  PartWriter(out, stage, part, tiling).write();
}

}  // namespace lockstep::fusion
