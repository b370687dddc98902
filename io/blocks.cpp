#include <algorithm>
#include <cstring>

#include <lockstep/io/blocks.hpp>

namespace lockstep {

void Blocks::for_each(const std::function<void(const Block&)>& visit) const {
  constexpr std::size_t stretch = std::size_t{1} << 16U;
  const Hdf5File::Extent& shape = dataset.shape;
  if (first_row >= shape.at(0) || std::count(shape.begin(), shape.end(), 0) > 0) return;
  Hdf5File::Extent chunk = dataset.chunk;
  if (chunk.empty()) {
    chunk = shape;
    for (std::size_t axis = shape.size(), left = stretch; axis-- > 0; left /= chunk[axis])
      chunk[axis] = std::min(shape[axis], left);
  }
  Block block{Hdf5File::Extent(shape.size()), Hdf5File::Extent(shape.size()), {}};
  block.start[0] = first_row;
  for (std::vector<std::byte> room; block.start[0] < shape[0];) {
    std::size_t bytes = dataset.element_bytes();
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      block.count[axis] =
          std::min(chunk[axis] - block.start[axis] % chunk[axis], shape[axis] - block.start[axis]);
      bytes *= block.count[axis];
    }
    room.resize(std::max(room.size(), bytes));
    block.bytes = std::span(room).first(bytes);
    visit(block);
    std::size_t axis = shape.size() - 1;
    for (; (block.start[axis] += block.count[axis]) == shape[axis] && axis > 0; --axis) block.start[axis] = 0;
  }
}

void Blocks::read_each(const Hdf5File& file, const std::function<void(const Block&)>& visit) const {
  for_each([&](const Block& block) {
    file.read_bytes(dataset.name, block.start, block.count, block.bytes);
    visit(block);
  });
}

bool is_all_zero(std::span<const std::byte> bytes) {
  return bytes.empty() ||
         (bytes[0] == std::byte{} && std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0);
}

void copy_dataset(const Hdf5File& from, Hdf5File& to, Hdf5File::Dataset dataset) {
  if (dataset.grows) to.resize(dataset.name, dataset.shape[0] = from.shape(dataset.name).at(0));
  Blocks{dataset}.read_each(from, [&](const Blocks::Block& block) {
    if (!is_all_zero(block.bytes)) to.write_bytes(dataset.name, block.start, block.count, block.bytes);
  });
}

}  // namespace lockstep
