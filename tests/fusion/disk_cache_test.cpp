#include <atomic>
#include <thread>

#include <lockstep/fusion/disk_cache.hpp>
#include <lockstep/tests/support/command_test.hpp>

namespace lockstep::test {
namespace {

using fusion::read_cached;
using fusion::write_cached;

class DiskCache : public CommandTest {
 protected:
  DiskCache() { setenv("LOCKSTEP_CACHE_DIR", "cache", 1); }
  ~DiskCache() override { setenv("LOCKSTEP_CACHE_DIR", usual_.c_str(), 1); }

 private:
  std::string usual_ = std::getenv("LOCKSTEP_CACHE_DIR");
};

TEST_F(DiskCache, ADamagedEntryIsAMiss) {
  const std::string code("code\0\nmore", 10);
  write_cached("key", code);
  ASSERT_EQ(read_cached("key"), code);
  const std::string whole = read_text("cache/key");
  for (std::size_t at = 0; at < whole.size(); ++at) {
    std::string flipped = whole;
    flipped[at] ^= 4;
    for (const std::string& damaged : {flipped, whole.substr(0, at)}) {
      write_text("cache/key", damaged);
      EXPECT_EQ(read_cached("key"), std::nullopt) << at;
    }
  }
  write_text("cache/other", whole);
  EXPECT_EQ(read_cached("other"), std::nullopt);
  write_cached("key", code);
  EXPECT_EQ(read_cached("key"), code);
}

TEST_F(DiskCache, DropsTheEntriesThatWereUsedLongestAgoAndNoOtherFile) {
  const auto key = [](char digit) { return std::string(64, digit); };
  for (const char digit : {'a', 'b', 'c', 'd'}) write_cached(key(digit), "code");
  write_text("cache/" + key('e'), "a file of the user's");
  int hours = 9;
  for (const char digit : {'e', 'a', 'b', 'c', 'd'}) {
    if (digit != 'a') std::filesystem::resize_file("cache/" + key(digit), 100 << 20);
    std::filesystem::last_write_time(
        "cache/" + key(digit), std::filesystem::file_time_type::clock::now() - std::chrono::hours(--hours));
  }
  ASSERT_EQ(read_cached(key('a')), "code");
  write_cached(key('0'), "code");
  for (const char digit : {'0', 'a', 'b', 'c', 'd', 'e'})
    EXPECT_EQ(std::filesystem::exists("cache/" + key(digit)), digit != 'b') << digit;
}

TEST_F(DiskCache, AReaderSeesOneWholeEntryWhileOthersWrite) {
  write_cached("key", std::string(100'000, 'a'));
  std::vector<std::jthread> users;
  for (const char letter : {'b', 'c', 'd', 'e'}) {
    users.emplace_back([letter] {
      for (int round = 0; round < 50; ++round) {
        write_cached("key", std::string(100'000, letter));
        const std::string seen = read_cached("key").value_or("?");
        EXPECT_TRUE(seen == std::string(100'000, seen[0]));
      }
    });
  }
  users.clear();
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator("cache"), {}), 1);
}

TEST_F(DiskCache, TwoWritersMayMakeTheFolderAtOnce) {
  for (int round = 0; round < 500; ++round) {
    std::filesystem::remove_all("cache");
    std::atomic<int> ready = 0;
    const auto write = [&](const char* key) {
      for (++ready; ready < 2;) std::this_thread::yield();
      write_cached(key, "code");
      EXPECT_EQ(read_cached(key), "code");
    };
    const std::jthread other(write, "one");
    write("two");
  }
}

TEST_F(DiskCache, AFolderThatCannotBeMadeOnlyLosesTheCache) {
  write_text("cache", "a file");
  write_cached("key", "code");
  EXPECT_EQ(read_cached("key"), std::nullopt);
  EXPECT_EQ(read_text("cache"), "a file");
}

}  // namespace
}  // namespace lockstep::test
