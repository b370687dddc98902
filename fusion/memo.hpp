#pragma once

#include <map>
#include <mutex>
#include <optional>

namespace lockstep::fusion {

/// What this process has computed, for all its threads.
template <class Key, class Value>
class Memo {
 public:
  template <class Make>
  const Value& get(const Key& key, Make make) {
    std::unique_lock lock(mutex_);
    Entry& entry = entries_[key];
    lock.unlock();
    const std::scoped_lock own(entry.mutex);
    return entry.value ? *entry.value : entry.value.emplace(make());
  }

 private:
  struct Entry {
    std::mutex mutex;
    std::optional<Value> value;
  };

  std::mutex mutex_;
  std::map<Key, Entry> entries_;
};

}  // namespace lockstep::fusion
