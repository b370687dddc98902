// Going through a dataset in bounded memory.
#pragma once

#include <functional>

#include <lockstep/io/hdf5.hpp>

namespace lockstep {

/// The rows of a dataset from `first_row` on, cut along the edges of its chunks. Without chunks, it is cut
/// into stretches of consecutive elements.
struct Blocks {
  struct Block {
    Hdf5File::Extent start, count;
    std::span<std::byte> bytes;  ///< room for it
  };

  Hdf5File::Dataset dataset;
  std::size_t first_row = 0;

  /// In the order in which the elements of an array are stored.
  void for_each(const std::function<void(const Block&)>& visit) const;
  /// The same, with each block read from `file`.
  void read_each(const Hdf5File& file, const std::function<void(const Block&)>& visit) const;
};

/// Such a block need not be stored.
bool is_all_zero(std::span<const std::byte> bytes);

/// Fills a dataset that `to` has just created from that of the same name in `from`.
void copy_dataset(const Hdf5File& from, Hdf5File& to, Hdf5File::Dataset dataset);

}  // namespace lockstep
