#include <utility>

#include <lockstep/core/address_jitter.hpp>

namespace lockstep {
namespace {

thread_local AddressJitter* current_jitter = nullptr;

}  // namespace

AddressJitter::AddressJitter(std::uint64_t seed)
    : random_(seed), outer_(std::exchange(current_jitter, this)) {}

AddressJitter::~AddressJitter() { current_jitter = outer_; }

// Whole pages, so that alignment and cache-line conflicts stay those of an ordinary run.
std::size_t AddressJitter::next_offset() {
  constexpr std::size_t page_bytes = 4096;
  constexpr std::size_t most_pages = 32;
  return current_jitter == nullptr ? 0 : page_bytes * (current_jitter->random_() % most_pages);
}

}  // namespace lockstep
