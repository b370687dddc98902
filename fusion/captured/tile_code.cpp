#include <cstring>

#include <lockstep/fusion/captured/tile_code.hpp>

namespace lockstep::captured {
namespace {

using ptx::Editable;

/// A warp takes a piece at a time. Each of its lanes loads one, so that they all come with one wait.
class Copier {
 public:
  Copier(KernelText& text, std::uint32_t threads, int unit, int architecture)
      : text_(text), warps_(threads / 32), unit_(unit), is_asynchronous_(architecture >= 80) {
    text_.add(R"(.reg .b32 %ls_memory, %ls_lane, %ls_warp, %ls_list<4>, %ls_in_<4>, %ls_out_<4>;
.reg .b64 %ls_pieces_in, %ls_pieces_out, %ls_spare;
{{ .reg .b64 %at; mov.u32 %ls_memory, {}; and.b32 %ls_lane, %ls_tid, 31; shr.u32 %ls_warp, %ls_tid, 5;
ld.param.u64 %ls_spare, [ls_arguments+{}]; xor.b64 %ls_spare, %ls_spare, {};
ld.param.u64 %ls_pieces_in, [ls_arguments+{}]; mad.wide.u32 %at, %ls_ctaid, 16, %ls_pieces_in;
ld.global.nc.v4.u32 {{%ls_list0, %ls_list1, %ls_list2, %ls_list3}}, [%at];
mad.wide.u32 %ls_pieces_in, %ls_list0, 16, %ls_pieces_in; mad.wide.u32 %ls_pieces_out, %ls_list1, 16, %ls_pieces_in;
selp.b32 %ls_list2, %ls_list3, %ls_list2, %ls_keeps_all; }})",
              Editable::shared_memory, offsetof(Heading, spare), CopyLists::in_spare,
              offsetof(Heading, copy_lists));
    load_pieces(true, "%ls_warp");
    load_pieces(false, "%ls_warp");
  }

  void copy_in() {
    text_.wait();
    copy(true, is_asynchronous_
                   ? fmt::format("cp.async.ca.shared.global [%slot], [%at], {};", unit_)
                   : fmt::format("ld.global.b{0} %value, [%at]; st.shared.b{0} [%slot], %value;", 8 * unit_));
    text_.add("{} bar.sync 0;", is_asynchronous_ ? "cp.async.wait_all;" : "");
  }

  void copy_out() {
    copy(false, fmt::format("ld.shared.b{0} %value, [%slot]; st.global.b{0} [%at], %value;", 8 * unit_));
  }

 private:
  void load_pieces(bool is_in, const char* first) {
    text_.add(
        R"({{ .reg .b32 %index; .reg .b64 %piece; mad.lo.u32 %index, %ls_lane, {2}, {3}; mov.u32 %ls_{0}_3, 0;
setp.lt.u32 %ls_if, %index, %ls_list{1}; mad.wide.u32 %piece, %index, 16, %ls_pieces_{0};
@%ls_if ld.global.nc.v4.u32 {{%ls_{0}_0, %ls_{0}_1, %ls_{0}_2, %ls_{0}_3}}, [%piece]; }})",
        is_in ? "in" : "out", is_in ? 1 : 2, warps_, first);
  }

  void copy(bool is_in, const std::string& move) {
    text_.add(
        R"({{ .reg .b32 %next, %from, %low, %high, %slot, %end; .reg .b64 %at; .reg .b{3} %value; mov.u32 %next, %ls_warp;
$ls_pieces: mov.b64 %at, {{%ls_{0}_0, %ls_{0}_1}}; setp.lt.s64 %ls_if, %at, 0; @%ls_if add.s64 %at, %at, %ls_spare;
mov.b64 {{%ls_{0}_0, %ls_{0}_1}}, %at; add.u32 %ls_{0}_2, %ls_{0}_2, %ls_memory; add.u32 %ls_{0}_3, %ls_{0}_3, %ls_{0}_2; mov.u32 %from, 0;
$ls_piece: .pragma "nounroll"; setp.ge.u32 %ls_if, %next, %ls_list{1}; @%ls_if bra $ls_copied;
shfl.sync.idx.b32 %low, %ls_{0}_0, %from, 31, -1; shfl.sync.idx.b32 %high, %ls_{0}_1, %from, 31, -1;
shfl.sync.idx.b32 %slot, %ls_{0}_2, %from, 31, -1; shfl.sync.idx.b32 %end, %ls_{0}_3, %from, 31, -1;
mov.b64 %at, {{%low, %high}}; mad.wide.u32 %at, %ls_lane, {2}, %at; mad.lo.u32 %slot, %ls_lane, {2}, %slot;
setp.ge.u32 %ls_if, %slot, %end; @%ls_if bra $ls_moved;
$ls_move: .pragma "nounroll"; {4} add.u32 %slot, %slot, {5}; add.s64 %at, %at, {5}; setp.lt.u32 %ls_if, %slot, %end; @%ls_if bra $ls_move;
$ls_moved: add.u32 %next, %next, {6}; add.u32 %from, %from, 1; setp.lt.u32 %ls_if, %from, 32; @%ls_if bra $ls_piece;)",
        is_in ? "in" : "out", is_in ? 1 : 2, unit_, 8 * unit_, move, 32 * unit_, warps_);
    load_pieces(is_in, "%next");
    text_.add("bra $ls_pieces; $ls_copied: }}");
  }

  KernelText& text_;
  std::uint32_t warps_;
  int unit_;
  bool is_asynchronous_;
};

/// Shared memory holds the boxes, then the tile's record, and then its entries if there is room.
class TileCode {
 public:
  TileCode(KernelText& text, const TileTables& tables, std::uint32_t threads, bool holds_entries)
      : text_(text),
        threads_(threads),
        record_(tables.layout->bytes),
        entries_(record_ + 4 * tables.record_words),
        holds_entries_(holds_entries) {
    text_.add(R"(.reg .b32 %ls_counts, %ls_first, %ls_bytes; .reg .b64 %ls_entries, %ls_record;
ld.param.u64 %ls_entries, [ls_arguments+{}]; mad.wide.u32 %ls_record, %ls_ctaid, {}, %ls_entries;
ld.global.nc.v2.u32 {{%ls_first, %ls_bytes}}, [%ls_record]; mad.wide.u32 %ls_entries, %ls_first, 1, %ls_entries;)",
              offsetof(Heading, tables), 4 * tables.record_words);
    fetch("%ls_record", fmt::to_string(4 * tables.record_words), record_);
    if (holds_entries) fetch("%ls_entries", "%ls_bytes", entries_);
  }

  /// `first_thread` takes its first entry, so that small groups of one level get different warps. Each entry
  /// is loaded ahead of its use, and the first of a level ahead of its barrier.
  void write_group(Group& group, std::size_t first_word, std::uint32_t first_thread, bool starts_level) {
    const std::uint64_t record = record_ + 4 * first_word;
    text_.add(
        R"({{ .reg .b32 %ls_at, %ls_last, %ls_start, %ls_origin, %ls_word<{}>, %ls_field<{}>, %ls_packed;
.reg .b64 %ls_entry; .reg .pred %ls_has_more;
ld.shared.u32 %ls_last, [%ls_counts+{}]; add.u32 %ls_at, %ls_tid, {}; and.b32 %ls_at, %ls_at, {};
ld.shared.u32 %ls_start, [%ls_memory+{}]; ld.shared.u32 %ls_origin, [%ls_memory+{}]; {}
mad.lo.u32 %ls_at, %ls_at, {size}, %ls_start; mad.lo.u32 %ls_last, %ls_last, {size}, %ls_start;)",
        group.entry_bytes / 4 + 1, group.entry_bytes / 2 + 1, record + 4 * TileTables::group_words,
        threads_ - first_thread, threads_ - 1, record, record + 4,
        holds_entries_ ? "add.u32 %ls_start, %ls_start, %ls_memory;" : "",
        fmt::arg("size", group.entry_bytes));
    load_entry(group);
    text_.add("{} @!%ls_has_more bra $ls_done; $ls_thread: .pragma \"nounroll\";",
              starts_level ? "bar.sync 0;" : "");
    unpack_entry(group);
    const bool loops = group.most_threads > threads_;
    if (loops) {
      text_.add("add.u32 %ls_at, %ls_at, {};", threads_ * group.entry_bytes);
      load_entry(group);
    }
    text_.add("{}{} $ls_done: }}", text_.text_of(group.body, group.operations),
              loops ? "@%ls_has_more bra $ls_thread;" : "");
  }

 private:
  void fetch(const char* from, const std::string& bytes, std::uint64_t to) {
    text_.add(R"({{ .reg .b32 %offset, %slot, %word<4>; .reg .b64 %at; shl.b32 %offset, %ls_tid, 4;
$ls_more: setp.ge.u32 %ls_if, %offset, {}; @%ls_if bra $ls_fetched; mad.wide.u32 %at, %offset, 1, {}; add.u32 %slot, %offset, %ls_memory;
ld.global.nc.v4.u32 {{%word0, %word1, %word2, %word3}}, [%at]; st.shared.v4.u32 [%slot+{}], {{%word0, %word1, %word2, %word3}};
add.u32 %offset, %offset, {}; bra $ls_more; $ls_fetched: }})",
              bytes, from, to, 16 * threads_);
  }

  void load_entry(const Group& group) {
    text_.add("setp.lt.u32 %ls_has_more, %ls_at, %ls_last;");
    if (!holds_entries_) text_.add("mad.wide.u32 %ls_entry, %ls_at, 1, %ls_entries;");
    for (std::size_t at = 0; at < group.entry_bytes; at += 16) {
      const std::size_t bytes = std::min<std::size_t>(group.entry_bytes, 16);
      std::string words;
      for (std::size_t word = at / 4; 4 * word < at + bytes; ++word)
        words += fmt::format("{}%ls_word{}", words.empty() ? "" : ", ", word);
      text_.add("@%ls_has_more ld.{}.{} {{{}}}, [{}+{}];", holds_entries_ ? "shared" : "global.nc",
                bytes == 2   ? "u16"
                : bytes == 4 ? "u32"
                             : fmt::format("v{}.u32", bytes / 4),
                words, holds_entries_ ? "%ls_at" : "%ls_entry", at + (holds_entries_ ? entries_ : 0));
    }
  }

  void unpack_entry(const Group& group) {
    for (std::size_t field = 0; field < group.entry_bytes / 2; ++field) {
      const bool is_low = field % 2 == 0 && group.entry_bytes > 2;
      text_.add("{} %ls_field{}, %ls_word{}, {};", is_low ? "and.b32" : "shr.u32", field, field / 2,
                is_low ? 0xffff : 16 * (field % 2));
    }
    if (group.has_position) {
      text_.add("add.u32 %ls_packed, %ls_word0, %ls_origin;");
      const auto& shifts = group.position_shifts;
      for (std::size_t axis = 0; axis < 3; ++axis)
        text_.add("shr.u32 {0}, %ls_packed, {1}; and.b32 {0}, {0}, {2};", Editable::position.at(axis),
                  shifts.at(axis),
                  axis < 2 ? (1U << (shifts.at(axis + 1) - shifts.at(axis))) - 1 : UINT32_MAX);
    }
    if (group.operations.size() > 1)
      text_.add("mov.u32 %ls_launch, %ls_field{};", group.has_position ? 2 : 0);
    for (const auto& [site, slot] : group.slots) {
      if (group.guarded.contains(site))
        text_.add(".reg .pred {0}; setp.ne.u32 {0}, %ls_field{1}, {2};", ptx::Unstaged::guard_of(site),
                  slot.field, Group::absent);
      text_.add(
          ".reg .b32 %ls_slot{0}; mad.lo.u32 %ls_slot{0}, %ls_field{1}, 4, %ls_memory; add.s32 %ls_slot{0}, "
          "%ls_slot{0}, {2};",
          site, slot.field, slot.offset);
    }
  }

  KernelText& text_;
  std::uint32_t threads_;
  std::uint64_t record_, entries_;
  bool holds_entries_;
};

}  // namespace

std::vector<std::uint32_t> CopyLists::words() const {
  std::vector<std::uint32_t> all(4 * tiles.size());
  for (std::size_t i = 0; i < tiles.size(); ++i) {
    const auto& [in, out, out_if_kept] = tiles[i];
    std::ranges::copy(std::array{all.size() / 4, in.size(), out.size(), out.size() + out_if_kept.size()},
                      &all[4 * i]);
    for (const std::vector<Piece>* pieces : {&in, &out, &out_if_kept}) {
      for (const auto& [address, slot, bytes] : *pieces)
        all.insert(all.end(), {static_cast<std::uint32_t>(address),
                               static_cast<std::uint32_t>(address >> 32U), slot, bytes});
    }
  }
  return all;
}

int CopyLists::unit() const {
  std::uint64_t bits = 0;
  for (const auto& [in, out, out_if_kept] : tiles) {
    for (const std::vector<Piece>* pieces : {&in, &out, &out_if_kept}) {
      for (const auto& [address, slot, bytes] : *pieces) bits |= address | slot | bytes;
    }
  }
  return bits % 8 == 0 ? 8 : 4;
}

FusedKernel tile_kernel_of(const TileStage& stage, KernelText& text, TileTables& tables,
                           std::int64_t most_passes, std::uint32_t threads, int unit) {
  const Cycle& cycle = stage.cycle;
  constexpr std::uint64_t reserved = 1024;  // by the driver, for each block
  const auto tiles = static_cast<std::uint32_t>(tables.inputs.size());
  const std::uint64_t needed = tables.layout->bytes + 4 * tables.record_words,
                      room = cycle.gpu.shared_bytes + reserved;
  const std::uint64_t resident =
      std::clamp<std::uint64_t>(room / (needed + reserved), 1, (tiles - 1) / cycle.gpu.multiprocessors + 1);
  const bool holds_entries = resident * (needed + tables.most_entry_bytes + reserved) <= room &&
                             resident * cycle.gpu.multiprocessors >= tiles;
  Copier copier(text, threads, unit, cycle.gpu.architecture);
  TileCode code(text, tables, threads, holds_entries);
  copier.copy_in();
  text.add("$ls_next_pass: .pragma \"nounroll\"; {} mad.lo.u32 %ls_counts, %ls_passes, 4, %ls_memory;",
           most_passes > 1 ? "sub.u32 %ls_passes, %ls_passes, 1;" : "mov.u32 %ls_passes, 0;");
  Members all;
  std::uint32_t first_thread = 0;
  std::optional<std::size_t> level;
  for (std::size_t number = 0; number < tables.groups.size(); ++number) {
    Group& group = tables.groups[number];
    all.insert(all.end(), group.operations.begin(), group.operations.end());
    if (group.most_threads == 0) continue;
    const std::optional<std::size_t> before = std::exchange(level, group.level);
    if (before != level) first_thread = 0;
    code.write_group(group, TileTables::heading_words + number * (TileTables::group_words + most_passes),
                     first_thread, before != level && (before || most_passes > 1));
    first_thread = (first_thread + (group.most_threads + 31) / 32 * 32) % threads;
  }
  if (most_passes > 1)
    text.add("add.u32 %ls_pass, %ls_pass, 1; setp.ne.u32 %ls_if, %ls_passes, 0; @%ls_if bra $ls_next_pass;");
  text.add("bar.sync 0;");
  copier.copy_out();
  std::ranges::sort(all);
  all.erase(std::unique(all.begin(), all.end()), all.end());
  return text.finish(
      "tiles of " + name_of(cycle, all),
      {tiles, threads, static_cast<std::uint32_t>(needed + (holds_entries ? tables.most_entry_bytes : 0))},
      static_cast<int>(std::min<std::uint64_t>(resident, stage.resident_threads() / threads)));
}

FusedKernel copying_kernel_of(KernelText& text, const Shape& shape, int unit, int architecture) {
  Copier copier(text, shape.threads, unit, architecture);
  copier.copy_in();
  copier.copy_out();
  return text.finish("copy back", shape);
}

}  // namespace lockstep::captured
