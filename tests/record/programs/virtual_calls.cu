// Objects in device memory that point to their functions. It is built as relocatable device code.
#include <new>

#include "plain.cuh"

namespace {

struct Source {
  __device__ virtual float at(float value) const { return value; }
};
struct Half final : Source {
  __device__ float at(float value) const override { return 1 + value / 2; }
};

__global__ void construct(void* place, bool is_half) {
  if (is_half)
    new (place) Half;
  else
    new (place) Source;
}
__global__ void apply(const Source* source, float* values) { values[0] = source->at(values[7]); }

void virtual_calls() {
  Pair pair;
  void* const place = device_zeros<char>(sizeof(Half));
  construct<<<1, 1>>>(place, true);
  for (long step = 0; step < steps(); ++step) {
    pair.step();
    apply<<<1, 1>>>(static_cast<const Source*>(place), pair.from);
  }
}

const bool are_added = add_programs({{"virtual_calls", virtual_calls}});

}  // namespace
