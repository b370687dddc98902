// What the fusion of captured launches knows of the operations of one period. None of it needs a GPU.
#pragma once

#include <lockstep/ptx/rewrite/unstaged.hpp>

namespace lockstep::captured {

/// What code is made for. The defaults are those of an H100.
struct Gpu {
  int architecture = 90, multiprocessors = 132;
  std::size_t shared_bytes = std::size_t{227} * 1024;  ///< for one block
  std::uint32_t threads = architecture == 75 ? 1024
                          : architecture == 80 || architecture / 10 == 9 || architecture / 10 == 10
                              ? 2048
                              : 1536;  ///< of a multiprocessor
};

/// The indices of some operations, in rising order.
using Members = std::vector<std::size_t>;

/// One way through a kernel, in the terms of `ptx::Specialization`, and the threads that take it.
struct Route {
  std::set<int> always{}, never{};
  ptx::Intervals threads{};
};

class Cycle {
 public:
  struct Node {
    const ptx::Launch* launch = nullptr;
    std::shared_ptr<const ptx::Editable> code{};  ///< null if it stays as it is
    std::string why_not_fused{};
    /// It may not run in a trial, so nothing is fused across it. Its effects may be unknown, or noise may
    /// make it fail.
    bool is_a_boundary = false;
    std::vector<ptx::SiteSpans> sites{};
    // Only in `unstaged()`, for a kernel whose threads work together: the origin of its code and its sites,
    // or why it has none.
    std::shared_ptr<const ptx::Unstaged> unstaged{};
    std::string why_not_unstaged{};

    /// Whether the site has no address in the code, and so needs a tile's table.
    [[nodiscard]] bool is_staged(const ptx::SiteSpans& site) const;
    /// In threads, along x, y and z.
    [[nodiscard]] std::array<std::uint32_t, 3> extent() const;
    [[nodiscard]] std::array<std::uint32_t, 3> block() const {
      return {launch->sizes[3], launch->sizes[4], launch->sizes[5]};
    }
    /// Null if the site lies in a function that the kernel calls.
    [[nodiscard]] const ptx::Instruction* instruction_of(const ptx::Site& site) const;
  };

  /// What must order two operations.
  enum class Link : std::uint8_t { none, thread, block, grid };

  /// The operations run in their order, again and again. Their launches say which arguments vary.
  Cycle(std::vector<ptx::Operation> operations, std::shared_ptr<ptx::Memory> memory, const Gpu& target,
        int threads);

  const Gpu gpu;
  const int host_threads;

  [[nodiscard]] std::size_t size() const { return nodes_.size(); }
  [[nodiscard]] const Node& operator[](std::size_t operation) const { return nodes_[operation]; }
  [[nodiscard]] const ptx::Analysis& analysis() const { return *analysis_; }
  [[nodiscard]] const std::string& name(std::size_t operation) const {
    return analysis_->operations()[operation].name;
  }

  /// The cycle as tiles see it, in which kernels that stage their input in shared memory are plain stencils.
  [[nodiscard]] const Cycle& unstaged() const;

  /// That of an operation with itself is what must order two of its launches.
  [[nodiscard]] Link link(std::size_t a, std::size_t b) const {
    return links_[std::max(a, b)][std::min(a, b)];
  }
  [[nodiscard]] ptx::Meeting meeting(const ptx::Spans& a, const ptx::Spans& b) const;
  /// All that any operation may change.
  [[nodiscard]] const ptx::ByteSet& written() const { return written_; }
  /// The bytes whose values may still be needed, after an operation, and before one given those after it.
  [[nodiscard]] const ptx::ByteSet& live_after(std::size_t operation) const { return live_[operation]; }
  [[nodiscard]] ptx::ByteSet live_before(std::size_t operation, const ptx::ByteSet& after) const;
  [[nodiscard]] Route route_of(std::size_t operation, std::uint64_t thread) const;
  /// Calls `visit` with each site, and the bytes that it may touch in each allocation.
  void for_each_range(std::size_t operation,
                      const std::function<void(const ptx::Site&, const ptx::Allocation&,
                                               ptx::Intervals::Interval)>& visit) const;

  /// The runs of operations between the boundaries, and each boundary alone.
  [[nodiscard]] std::vector<Members> stretches() const;

 private:
  Cycle(const Cycle& like, std::vector<Node> nodes);

  [[nodiscard]] bool takes_addresses_from_results(std::size_t operation) const;
  void read_kernels();
  void find_spans();
  [[nodiscard]] Link find_link(std::size_t a, std::size_t b) const;
  void find_live_bytes();

  std::shared_ptr<const ptx::Analysis> analysis_;
  std::vector<Node> nodes_;
  ptx::ByteSet written_;
  std::vector<std::vector<Link>> links_;
  std::vector<ptx::ByteSet> live_;
  mutable std::once_flag is_unstaged_;
  mutable std::unique_ptr<const Cycle> unstaged_;
  mutable std::mutex mutex_;
  mutable std::map<std::pair<const ptx::Spans*, const ptx::Spans*>, ptx::Meeting> meetings_;
};

/// Turns the plain copies and fills among them into launches of kernels that do the same.
void replace_transfers(std::vector<ptx::Operation>& operations, ptx::Memory& memory);

}  // namespace lockstep::captured
