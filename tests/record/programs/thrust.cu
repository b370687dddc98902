#include <thrust/device_vector.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>
#include <thrust/transform.h>

#include "plain.cuh"

namespace {

struct Scramble {
  __device__ unsigned operator()(unsigned value) const { return value * 2'654'435'761U + offset; }
  unsigned offset;
};

void with_thrust() {
  thrust::device_vector<unsigned> values(50'000, 1);
  for (long step = 0; step < steps(); ++step) {
    thrust::inclusive_scan(values.begin(), values.end(), values.begin());
    thrust::transform(values.begin(), values.end(), values.begin(),
                      Scramble{thrust::reduce(values.begin(), values.end())});
  }
}

const bool is_added = add_programs({{"thrust", with_thrust}});

}  // namespace
