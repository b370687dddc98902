// Objects on the device's heap, with virtual functions.
#include "plain.cuh"

namespace {

struct Shape {
  __device__ virtual float grown(float size) = 0;
};

template <int Divisor>
struct Counting final : Shape {
  __device__ float grown(float size) override { return size + static_cast<float>(++calls) / Divisor; }
  int calls = 0;
};

__global__ void make(Shape** shape, bool is_other) {
  *shape = is_other ? static_cast<Shape*>(new Counting<3>) : new Counting<5>;
}
__global__ void use(Shape** shape, float* size) { *size = (*shape)->grown(*size); }

void heap() {
  Shape** shape = device_zeros<Shape*>(1);
  float* size = device_zeros<float>(1);
  make<<<1, 1>>>(shape, option("other") != 0);
  for (long step = 0; step < steps(); ++step) use<<<1, 1>>>(shape, size);
}

const bool is_added = add_programs({{"heap", heap}});

}  // namespace
