#include <lockstep/fusion/pass_table.hpp>
#include <lockstep/ptx/code/tokens.hpp>
#include <lockstep/ptx/rewrite/uniform_work.hpp>

namespace lockstep::fusion {

std::string PassTable::without_uniform_work(const Step& step, const PointCall& call, const ptx::Body& body) {
  // With more, a multiprocessor would have room for too few blocks.
  constexpr std::size_t most_columns = 12, most_bytes = std::size_t{48} * 1024;
  std::set<std::string> fixed{ptx::Editable::zero, ptx::Editable::arguments, ptx::read_only_memory};
  for (const auto& [name, bits] : scalars_) fixed.insert(name);
  for (std::size_t array = 0; array < call.arrays.size(); ++array)
    fixed.insert(PointCall::pointer_name(array));
  ptx::Body rest = body;
  std::map<std::string, std::string> results;
  const std::string once = call.text_of(ptx::hoist_uniform_work(rest, fixed, "%ls_once", results));
  Work& work = steps_[&step];
  const bool is_new = !work.uniform.contains(once);
  if (results.empty() || (is_new && (columns_ + results.size() > most_columns ||
                                     end() + results.size() * column_bytes > most_bytes)))
    return call.text_of(body);

  std::size_t column = work.uniform.try_emplace(once, columns_).first->second;
  std::string declarations =
      fmt::format(".reg .b32 %ls_row; mov.u32 %ls_row, {}; mad.lo.u32 %ls_row, %ls_pass, 8, %ls_row;\n",
                  ptx::Editable::shared_memory);
  std::string loads, stores;
  for (const auto& [name, type] : results) {
    const std::size_t offset = offset_ + column++ * column_bytes;
    declarations += fmt::format(".reg .{} {};\n", type, name);
    loads += fmt::format("ld.shared.b{} {}, [%ls_row+{}];\n", 8 * ptx::bytes_of_type(type), name, offset);
    stores += fmt::format("st.shared.b{} [%ls_row+{}], {};\n", 8 * ptx::bytes_of_type(type), offset, name);
  }
  if (is_new) {
    columns_ = column;
    work.text += fmt::format("{{\n{}{}{}}}\n", declarations, once, stores);
  }
  return fmt::format("{{\n{}{}{}}}\n", declarations, loads, call.text_of(rest));
}

// A thread first brings its scalars to the start of its pass, so that all then do the costly part together.
std::string PassTable::code_for(const TileLoop& loop, int threads) const {
  if (columns_ == 0) return "";
  std::string save, restore, scalar_steps, all_steps;
  for (const auto& [name, bits] : scalars_) {
    save += fmt::format(".reg .b{0} {1}_saved; mov.b{0} {1}_saved, {1};\n", bits, name);
    restore += fmt::format("mov.b{0} {1}, {1}_saved;\n", bits, name);
  }
  for (const TileLoop::Sweep& sweep : loop.sweeps) {
    for (const Step& step : sweep.steps) {
      const auto work = steps_.find(&step);
      if (work == steps_.end()) continue;
      scalar_steps += work->second.scalar;
      all_steps += work->second.scalar + work->second.text;
    }
  }
  return fmt::format(R"({{
.reg .b32 %ls_pass, %ls_own_pass;
{0}mov.u32 %ls_pass, 0; mov.u32 %ls_own_pass, %ls_tid;
$ls_next_row: .pragma "nounroll";
setp.ge.u32 %ls_if, %ls_own_pass, %ls_passes; @%ls_if bra $ls_filled;
$ls_earlier_pass:
setp.ge.u32 %ls_if, %ls_pass, %ls_own_pass; @%ls_if bra $ls_own_pass;
{1}add.u32 %ls_pass, %ls_pass, 1; bra $ls_earlier_pass;
$ls_own_pass:
{2}add.u32 %ls_pass, %ls_pass, 1; add.u32 %ls_own_pass, %ls_own_pass, {3}; bra $ls_next_row;
$ls_filled:
{4}barrier.sync 0;
}}
)",
                     save, scalar_steps, all_steps, threads, restore);
}

}  // namespace lockstep::fusion
