// The processes that share one grid.
#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

namespace lockstep {

class DeviceLink;

/// The ranks to the left and to the right on the grid, or `nobody`.
using Neighbours = std::array<int, 2>;
inline constexpr int nobody = -1;

/// This class is one process alone; MPI derives from it. All but `send` and `receive` are collective: every
/// rank must call them, in the same order.
class Ranks {
 public:
  static const Ranks& alone();

  virtual ~Ranks() = default;
  Ranks(const Ranks&) = delete;
  Ranks& operator=(const Ranks&) = delete;

  [[nodiscard]] int index() const { return index_; }
  [[nodiscard]] int count() const { return count_; }
  /// Rank 0 prints, and writes the files.
  [[nodiscard]] bool leads() const { return index_ == 0; }
  [[nodiscard]] Neighbours neighbours() const {
    return {leads() ? nobody : index_ - 1, index_ + 1 == count_ ? nobody : index_ + 1};
  }

  /// Messages between two ranks arrive in order. The receiver must know the size.
  virtual void send(int to, std::span<const std::byte> bytes) const;
  virtual void receive(int from, std::span<std::byte> bytes) const;
  /// The first half of `out` goes to the left and the first half of `in` comes from there; likewise the
  /// second halves and the right.
  virtual void exchange(const Neighbours& with, std::span<const std::byte> out,
                        std::span<std::byte> in) const;
  /// Fills `all` with each rank's `mine` in turn.
  virtual void all_gather(std::span<const std::byte> mine, std::span<std::byte> all) const;

  template <class T>
  [[nodiscard]] std::vector<T> from_all(const T& mine) const {
    static_assert(std::is_trivially_copyable_v<T>);
    std::vector<T> all(count_);
    all_gather(std::as_bytes(std::span(&mine, 1)), std::as_writable_bytes(std::span(all)));
    return all;
  }
  [[nodiscard]] std::vector<std::string> texts_from_all(std::string mine) const;
  /// Throws `InputError` on all ranks, naming the first whose `what` differs, unless all have this text.
  void require_alike(const std::string& mine, const std::string& what) const;
  [[nodiscard]] bool any(bool mine) const;
  void barrier() const { static_cast<void>(any(false)); }

  /// If set, plans move device memory by it. Otherwise they stage it through the host.
  std::shared_ptr<const DeviceLink> device_link;

 protected:
  Ranks(int index, int count) : index_(index), count_(count) {}

 private:
  int index_;
  int count_;
};

}  // namespace lockstep
