// Plain kernels whose PTX is always embedded, behind functions that launch them.
#pragma once

struct CUstream_st;

namespace lockstep::test::readable {

/// `to[k * to_stride] = weight * from[k * from_stride] + keep * to[k * to_stride] + offset`, for k below
/// `count`. It reads `from` whatever the weight, and `to` only if `keep` is not 0.
struct Move {
  const float* from;
  float* to;
  int count, from_stride = 1, to_stride = 1;
  float weight = 0.5F, offset = 0.25F;
  int keep = 0;
};

/// Element k goes to `values[places[k]]`, and an atomic adds 1 to `launches`.
struct Log {
  const float* places;
  float *values, *launches;
};

void move(CUstream_st* stream, const Move& move);
/// Each element takes in its left neighbour, in place. With `red_black`, only the even ones do, though each
/// thread loads two neighbours.
void relax(CUstream_st* stream, float* u, int count, bool red_black);
void relax(CUstream_st* stream, float* u, int count, bool red_black, const Log& log);
/// Sets both ends to 1.
void pin_ends(CUstream_st* stream, float* u, int count);
/// The first thread of each block writes `from[block * stride]` to `*to`.
void publish(CUstream_st* stream, const float* from, int stride, float* to);
/// `to[k] = from[where[k]]`
void gather(CUstream_st* stream, const float* from, const int* where, float* to, int count);

}  // namespace lockstep::test::readable
