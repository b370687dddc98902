// The fused step on a GPU.
#pragma once

#include <lockstep/core/kernel.hpp>
#include <lockstep/solver/teukolsky/kernels/step/schedule.hpp>

namespace lockstep::teukolsky {

template <class Variant, int Size>
class DeviceTeam {
 public:
  __device__ DeviceTeam(const StepArgs& args, const ThreadPosition& position, double* shared)
      : worker_(args, position, shared), args_(args), mailboxes_(shared), rank_(position.rank) {
#if LOCKSTEP_MAILBOXES
    if (!clustered()) return;
    if (threadIdx.x < 2) mailbox::open(mailboxes_ + threadIdx.x);
    asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory");
#endif
  }

  __device__ const Tile& tile() const { return worker_.tile(); }

  template <class Body>
  __device__ __forceinline__ void each(Body body) {
    body(worker_);
  }

  /// With the cubic term, the threads of a block run different code for each size of group. These forms of
  /// the barriers allow that; __syncthreads does not.
  __device__ void sync_block() const {
    if constexpr (cubic) {
      __barrier_sync(0);
    } else {
      __syncthreads();
    }
  }
  __device__ void sync_cluster() const {
#if LOCKSTEP_MAILBOXES
    if (clustered()) asm volatile("barrier.cluster.arrive;\n barrier.cluster.wait;" ::: "memory");
#endif
  }

  /// Until the other blocks have opened their mailboxes.
  __device__ void wait_for_start() const {
#if LOCKSTEP_MAILBOXES
    if (clustered()) asm volatile("barrier.cluster.wait;" ::: "memory");
#endif
  }

  /// A neighbour cannot run two exchanges ahead, as it needs this block's edges in between. So two copies
  /// of the pads and two mailboxes are enough.
  __device__ void wait_for_edges([[maybe_unused]] int exchange) const {
#if LOCKSTEP_MAILBOXES
    if (!clustered()) return;
    double* box = mailboxes_ + (exchange & 1);
    if (threadIdx.x == 0) {
      const int neighbours = rank_ == 0 || rank_ == args_.cluster - 1 ? 1 : 2;
      mailbox::expect(box, neighbours * 2 * args_.rows * static_cast<int>(sizeof(Complex<double>)));
    }
    mailbox::wait(box, exchange >> 1);
#endif
  }

 private:
  static constexpr bool cubic = Variant::traits.cubic;

  __device__ bool clustered() const { return cubic && args_.cluster > 1; }

  WorkerOf<Variant, Size> worker_;
  const StepArgs& args_;
  double* mailboxes_;
  int rank_;
};

template <class Variant>
struct StepKernel {
  static constexpr int max_threads = Variant::traits.threads;
  static constexpr int min_blocks = 1;
  static constexpr bool cubic = Variant::traits.cubic;
  static constexpr int largest = band_sizes<Variant>;
  static constexpr int fixed_columns = Variant::traits.trios ? Variant::traits.columns : 0;

  StepArgs args;

  __device__ __forceinline__ void operator()(DeviceBlock& block) const {
    const int thread = static_cast<int>(threadIdx.x);
    const int columns = fixed_columns != 0 ? fixed_columns : args.columns;
    const int band = cubic ? thread / columns : 0;
    const int size = !cubic        ? size_of_block<largest>(args, block.index())
                     : largest > 1 ? args.tables.groups[band].size
                                   : 1;
    with_constant<1, largest>(size, [&](auto known) {
      const ThreadPosition position =
          cubic ? ThreadPosition{tile_in_turn(block.index() / args.cluster, args.tiles),
                                 block.index() % args.cluster, band, thread % columns}
                : position_in_class(args.classes[known.value - 1], block.index(), thread);
      DeviceTeam<Variant, known.value> team(args, position, block.shared<double>());
      run_steps<Variant>(team, args);
    });
  }
};

}  // namespace lockstep::teukolsky
