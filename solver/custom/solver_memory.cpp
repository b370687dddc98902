#include <lockstep/core/cuda/device_memory.hpp>
#include <lockstep/solver/custom/run.hpp>
#include <lockstep/solver/custom/solver_memory.hpp>

namespace lockstep::custom {

SolverMemory::SolverMemory(const Solver& solver, const std::optional<Tolerance>& tolerance,
                           const ForeignStream& stream)
    : solver_(solver), tolerance_(tolerance), stream_(stream), ranges_(other_written_arrays(solver)) {
  for (const StateArray& array : solver.state) ranges_.push_back(array.range);
  if (solver.step_number.size() > 0) ranges_.push_back(solver.step_number.range());
}

std::vector<std::byte> SolverMemory::read(const Range& range) const {
  std::vector<std::byte> bytes(range.bytes);
  device_memory::download(range.data(), bytes);
  return bytes;
}

SolverMemory::Contents SolverMemory::read() const {
  stream_.wait();
  Contents contents;
  for (const Range& range : ranges_) contents.push_back(read(range));
  return contents;
}

void SolverMemory::write(const Contents& contents) const {
  stream_.wait();
  for (std::size_t i = 0; i < ranges_.size(); ++i) device_memory::upload(ranges_[i].data(), contents.at(i));
}

Fields SolverMemory::state() const {
  stream_.wait();
  Fields fields;
  for (const StateArray& array : solver_.state)
    fields.push_back(field_of(array, read(array.range), tolerance_));
  return fields;
}

bool SolverMemory::has_stopped() const {
  stream_.wait();
  return solver_.stop && solver_.stop->test(read(solver_.stop->value).data());
}

}  // namespace lockstep::custom
