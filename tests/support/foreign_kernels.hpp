// Launches as another program would write them, for the tests of adoption.
#pragma once

#include <cstddef>
#include <cstdint>

#include <cuda_runtime_api.h>

#include <lockstep/tests/support/small_kernels.hpp>

namespace lockstep::test::foreign {

inline constexpr int size = 512;  ///< of every array

/// to[i] = from[i] / 2 + from[i + 1] / 4 + source. The kernel is called `blend`.
void blend(cudaStream_t stream, const float* from, float* to, float source, int blocks = 2);
/// x[i] += the index of its thread in a grid and block of three dimensions.
void add_index_in_3d(cudaStream_t stream, float* x);
/// x[i] += the number of blocks in its cluster.
void add_cluster_size(cudaStream_t stream, float* x, int cluster);
/// As `blend`, by programmatic dependent launch.
void blend_overlapped(cudaStream_t stream, const float* from, float* to);
/// to[i] = from[i], by programmatic dependent launch, but the kernel never waits. It is called `hasty_copy`.
void copy_without_waiting(cudaStream_t stream, const float* from, float* to);
/// x[i] += amount, times *gain if there is one. They are passed in a struct whose padding holds `padding`.
void add_from_struct(cudaStream_t stream, float* x, double amount, char padding, const float* gain = nullptr);
/// out[index] = x[0], from a struct that holds the index.
void trace(cudaStream_t stream, const float* x, float* out, int index);
/// x[0] += 1, by a cooperative launch.
void increment_cooperatively(cudaStream_t stream, float* x);
/// x[i] += *step
void add_step_number(cudaStream_t stream, float* x, const std::int64_t* step);
/// Adds 1 to x[0], and sets the flag to whether it has reached `limit`.
void count_to(cudaStream_t stream, float* x, float limit, int* flag);
/// x[0] += all the others, in any order.
void sum_with_atomics(cudaStream_t stream, float* x);

/// Reverses each 256 values of x and adds 1, through so much shared memory. It first sets the kernel's limit
/// to that.
void reverse_in_shared(cudaStream_t stream, float* x, int bytes);
/// x[0] += 1, with this priority, and this carveout if the toolkit knows those.
void launch_with_attributes(cudaStream_t stream, float* x, unsigned carveout, int priority);
/// x[0] += 1, and adds 1 to a variable of the device, which `hidden_count` reads.
void count_in_a_variable(cudaStream_t stream, float* x);
int hidden_count();
/// Copies x[0] to that variable.
cudaError_t copy_to_variable(cudaStream_t stream, const float* x);
/// x[i] += 1, in a kernel that another launches.
void launch_from_the_device(cudaStream_t stream, float* x);

/// Takes `first` cycles if `*calls` is 0 and otherwise `later`, and counts the call.
void dawdle(cudaStream_t stream, int* calls, std::int64_t first, std::int64_t later);

/// On `size` points.
void mix(cudaStream_t stream, const Mix& functor);

void negate_with_thrust(cudaStream_t stream, float* x);
/// It allocates and waits.
float sum_with_thrust(cudaStream_t stream, const float* x);
void scan_with_cub(cudaStream_t stream, const float* from, float* to, void* workspace, std::size_t bytes);

}  // namespace lockstep::test::foreign
