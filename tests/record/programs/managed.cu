// A managed variable, which the host writes while another kernel is queued.
#include "plain.cuh"

__managed__ float managed_source;

namespace {

__global__ void use_source(float* values) { values[0] = 1 + (managed_source *= values[5] / 2); }

void managed_variable() {
  Pair pair;
  for (long step = 0; step < steps(); ++step) {
    pair.step();
    managed_source = static_cast<float>(step) / 8192;
    use_source<<<1, 1>>>(pair.from);
    check(cudaDeviceSynchronize());
  }
}

const bool is_added = add_programs({{"managed_variable", managed_variable}});

}  // namespace
