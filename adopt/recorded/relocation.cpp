#include <cstring>

#include <lockstep/adopt/recorded/relocation.hpp>

namespace lockstep::record {

void Relocation::add(std::uint64_t from, std::uint64_t bytes, std::uint64_t to) {
  if (from == to) return;
  moves_[from] = {bytes, to};
  lowest_ = std::min(lowest_, from);
  end_ = std::max(end_, from + bytes);
}

std::uint64_t Relocation::operator()(std::uint64_t address) const {
  if (address < lowest_ || address >= end_) return address;
  const auto& [from, move] = *std::prev(moves_.upper_bound(address));
  return address - from < move.bytes ? move.to + (address - from) : address;
}

std::string Relocation::applied_to(std::string_view bytes,
                                   const std::function<bool(std::size_t)>& may_be_address) const {
  std::string moved(bytes);
  std::uint64_t word = 0;
  for (std::size_t at = 0; !moves_.empty() && at + sizeof word <= moved.size(); at += sizeof word) {
    std::memcpy(&word, &moved[at], sizeof word);
    const std::uint64_t now = (*this)(word);
    if (now != word && (!may_be_address || may_be_address(at))) std::memcpy(&moved[at], &now, sizeof now);
  }
  return moved;
}

}  // namespace lockstep::record
