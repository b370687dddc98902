// What `gate` and `bench` vary or hold still: the addresses of buffers, and the core of a thread.
#include <set>
#include <thread>

#include <lockstep/core/address_jitter.hpp>
#include <lockstep/core/support/affinity.hpp>
#include <lockstep/tests/support/support.hpp>

namespace lockstep::test {
namespace {

TEST(AddressJitter, MovesBuffersAndKeepsTheirMargins) {
  EXPECT_EQ(AddressJitter::next_offset(), 0U);
  std::set<const std::byte*> addresses;
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    const AddressJitter jitter(seed);
    const Buffer buffer(Place::host, 64);
    addresses.insert(buffer.data());
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(buffer.data()) % 256, 0U);
    EXPECT_TRUE(buffer.margins_intact());
    buffer.data()[-1] = {};
    EXPECT_FALSE(buffer.margins_intact());
  }
  EXPECT_GE(addresses.size(), 10U);
}

TEST(PinnedThread, LeavesNewThreadsFree) {
  const std::vector<int> cores = allowed_cores();
  {
    const PinnedThread pinned(cores.back());
    EXPECT_EQ(allowed_cores(), std::vector{cores.back()});
    std::jthread([&] { EXPECT_EQ(allowed_cores(), cores); }).join();
  }
  EXPECT_EQ(allowed_cores(), cores);
}

}  // namespace
}  // namespace lockstep::test
