// The kernels of scans.hpp.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>

#include <lockstep/core/field.hpp>
#include <lockstep/core/kernel.hpp>
#include <lockstep/core/portable.hpp>

namespace lockstep {

/// Sets `differs` if element i of the two arrays does.
template <class T>
struct FindDifference {
  const T* a;
  const T* b;
  std::byte* differs;

  LOCKSTEP_HD void operator()(std::int64_t i) const {
    if (a[i] != b[i]) *differs = std::byte{1};
  }
};

struct Scored {
  double score;
  std::size_t index;
};

/// Each thread finds the first of its elements that has the highest score.
template <class Score>
struct FindHighest {
  static constexpr int max_threads = 256, blocks = 256;

  Score score;
  std::size_t count;
  Scored* found;

  template <class Block>
  LOCKSTEP_HD void operator()(Block& block) const {
    block.phase([&](int thread) {
      const std::size_t own = std::size_t{max_threads} * block.index() + thread;
      Scored best{0, 0};
      for (std::size_t i = own; i < count; i += std::size_t{max_threads} * blocks) {
        if (const double value = score(i); value > best.score) best = {value, i};
      }
      found[own] = best;
    });
  }
};

template <class Bits>
struct IsNotFinite {
  const Bits* values;
  std::uint64_t exponent;

  LOCKSTEP_HD double operator()(std::size_t i) const { return (values[i] & exponent) == exponent ? 1 : 0; }
};

template <class Real>
struct ShareOfTolerance {
  const Real* expected;
  const Real* actual;
  Tolerance tolerance;

  LOCKSTEP_HD double operator()(std::size_t i) const {
    const double share = tolerance.share(expected[i], actual[i]);
    return std::isnan(share) ? HUGE_VAL : share;
  }
};

/// Each thread computes the SHA-256 of one piece, as FIPS 180-4 defines it.
struct DigestPieces {
  static constexpr int max_threads = 64;
  using Word = std::uint32_t;
  using State = std::array<Word, 8>;

  const std::uint8_t* data;
  std::size_t bytes, piece_bytes;
  State* digests;
  State start;
  std::array<Word, 64> round_constants;

  template <class Block>
  LOCKSTEP_HD void operator()(Block& block) const {
    block.phase([&](int thread) {
      const std::size_t piece = std::size_t{max_threads} * block.index() + thread;
      if (piece * piece_bytes >= bytes) return;
      const std::size_t left = bytes - piece * piece_bytes;
      const std::size_t length = left < piece_bytes ? left : piece_bytes;
      State state = start;
      for (std::size_t at = 0; at < length + 9; at += 64)
        compress(state, message(data + piece * piece_bytes, length, at));
      digests[piece] = state;
    });
  }

 private:
  /// The 64 bytes from `at` on of a piece with its padding, as big-endian words.
  LOCKSTEP_HD static std::array<Word, 16> message(const std::uint8_t* piece, std::size_t length,
                                                  std::size_t at) {
    std::array<Word, 16> words{};
    if (at + 64 <= length && reinterpret_cast<std::uintptr_t>(piece) % sizeof(Word) == 0) {
      LOCKSTEP_UNROLL
      for (std::size_t k = 0; k < 16; ++k) {
        const Word word = reinterpret_cast<const Word*>(piece + at)[k];
        words[k] = word << 24U | (word & 0xff00U) << 8U | (word >> 8U & 0xff00U) | word >> 24U;
      }
      return words;
    }
    LOCKSTEP_UNROLL
    for (std::size_t k = 0; k < 64; ++k)
      words[k / 4] = words[k / 4] << 8U | (at + k < length ? piece[at + k] : at + k == length ? 0x80U : 0U);
    if (at + 64 >= length + 9) words[15] = static_cast<Word>(8 * length);
    return words;
  }

  LOCKSTEP_HD void compress(State& state, std::array<Word, 16> w) const {
    const auto turn = [](Word x, unsigned bits) { return x >> bits | x << (32 - bits); };
    State v = state;
    LOCKSTEP_UNROLL
    for (std::size_t t = 0; t < 64; ++t) {
      if (t >= 16) {
        const Word near = w[(t - 2) % 16];
        const Word far = w[(t - 15) % 16];
        w[t % 16] += (turn(near, 17) ^ turn(near, 19) ^ near >> 10U) + w[(t - 7) % 16] +
                     (turn(far, 7) ^ turn(far, 18) ^ far >> 3U);
      }
      const Word first = v[7] + (turn(v[4], 6) ^ turn(v[4], 11) ^ turn(v[4], 25)) +
                         ((v[4] & v[5]) ^ (~v[4] & v[6])) + round_constants[t] + w[t % 16];
      const Word second =
          (turn(v[0], 2) ^ turn(v[0], 13) ^ turn(v[0], 22)) + ((v[0] & v[1]) ^ (v[0] & v[2]) ^ (v[1] & v[2]));
      v = {first + second, v[0], v[1], v[2], v[3] + first, v[4], v[5], v[6]};
    }
    LOCKSTEP_UNROLL
    for (std::size_t k = 0; k < 8; ++k) state[k] += v[k];
  }
};

}  // namespace lockstep
