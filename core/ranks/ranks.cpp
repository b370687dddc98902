#include <algorithm>
#include <stdexcept>

#include <fmt/format.h>

#include <lockstep/core/error.hpp>
#include <lockstep/core/ranks/ranks.hpp>

namespace lockstep {

const Ranks& Ranks::alone() {
  static const Ranks one(0, 1);
  return one;
}

void Ranks::send(int /*to*/, std::span<const std::byte> /*bytes*/) const {
  throw std::logic_error("there is no other rank to send to");
}

void Ranks::receive(int /*from*/, std::span<std::byte> /*bytes*/) const {
  throw std::logic_error("there is no other rank to receive from");
}

// Alone, a rank can be its own neighbour: what leaves on one side comes in on the other.
void Ranks::exchange(const Neighbours& with, std::span<const std::byte> out, std::span<std::byte> in) const {
  if (with != Neighbours{index_, index_}) throw std::logic_error("there is no other rank to exchange with");
  std::rotate_copy(out.begin(), out.begin() + std::ssize(out) / 2, out.end(), in.begin());
}

void Ranks::all_gather(std::span<const std::byte> mine, std::span<std::byte> all) const {
  std::copy(mine.begin(), mine.end(), all.begin());
}

std::vector<std::string> Ranks::texts_from_all(std::string mine) const {
  const std::vector<std::size_t> sizes = from_all(mine.size());
  mine.resize(*std::max_element(sizes.begin(), sizes.end()));
  std::string all(mine.size() * count_, '\0');
  all_gather(std::as_bytes(std::span(mine)), std::as_writable_bytes(std::span(all)));
  std::vector<std::string> texts(count_);
  for (int rank = 0; rank < count_; ++rank) texts[rank] = all.substr(rank * mine.size(), sizes[rank]);
  return texts;
}

void Ranks::require_alike(const std::string& mine, const std::string& what) const {
  const std::vector<std::string> all = texts_from_all(mine);
  for (int rank = 1; rank < count_; ++rank) {
    if (all[rank] != all[0])
      throw InputError(
          fmt::format("rank {} has a different {} from rank 0; all must read the same", rank, what));
  }
}

bool Ranks::any(bool mine) const {
  const std::vector<int> all = from_all(static_cast<int>(mine));
  return std::count(all.begin(), all.end(), 1) > 0;
}

}  // namespace lockstep
