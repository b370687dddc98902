#include <algorithm>
#include <array>
#include <bit>

#include <fmt/format.h>

#include <lockstep/io/files.hpp>
#include <lockstep/io/hdf5/parts.hpp>

namespace lockstep {
namespace {

using Element = Hdf5File::Element;
using Extent = Hdf5File::Extent;
using Parts = Hdf5File::Parts;

std::vector<hsize_t> sizes(const Extent& extent) { return {extent.begin(), extent.end()}; }

constexpr std::array<std::size_t, 14> element_sizes{8, 16, 1, 4, 8, 2, 2, 1, 2, 2, 4, 4, 8, 8};

Hdf5Handle type_of(const Parts& file, Element element) {
  const std::array<hid_t, element_sizes.size()> scalars{
      H5T_NATIVE_DOUBLE, H5T_NATIVE_DOUBLE, H5T_NATIVE_UINT8, H5T_NATIVE_FLOAT, H5T_NATIVE_FLOAT,
      H5T_NATIVE_FLOAT,  H5T_NATIVE_FLOAT,  H5T_NATIVE_INT8,  H5T_NATIVE_INT16, H5T_NATIVE_UINT16,
      H5T_NATIVE_INT32,  H5T_NATIVE_UINT32, H5T_NATIVE_INT64, H5T_NATIVE_UINT64};
  const hid_t scalar = scalars.at(static_cast<std::size_t>(element));
  if (element == Element::complex || element == Element::complex_f32) {
    Hdf5Handle type = file.owned(H5Tcreate(H5T_COMPOUND, 2 * H5Tget_size(scalar)), "a type");
    file.checked(H5Tinsert(type, "r", 0, scalar), "a type");
    file.checked(H5Tinsert(type, "i", H5Tget_size(scalar), scalar), "a type");
    return type;
  }
  Hdf5Handle type = file.owned(H5Tcopy(scalar), "a type");
  if (element == Element::f16 || element == Element::bf16) {
    const std::size_t mantissa = element == Element::f16 ? 10 : 7;
    const std::size_t exponent = 15 - mantissa;
    file.checked(H5Tset_fields(type, 15, mantissa, exponent, 0, mantissa), "a type");
    file.checked(H5Tset_size(type, 2), "a type");
    file.checked(H5Tset_ebias(type, (std::size_t{1} << (exponent - 1)) - 1), "a type");
  }
  return type;
}

/// Anything that is not of one of our types is read through HDF5's conversions. Outside a user's state, so
/// are the types that only a user's state has, since a file may have been rewritten in single precision.
Element element_of(const Parts& file, hid_t stored, const std::string& path) {
  const bool is_users = path.starts_with("/state/") || path.starts_with("/snapshots/state/");
  for (std::size_t index = 0; index < element_sizes.size(); ++index) {
    const auto element = static_cast<Element>(index);
    if ((is_users || element <= Element::byte) && H5Tequal(stored, type_of(file, element)) > 0)
      return element;
  }
  return H5Tget_class(stored) == H5T_COMPOUND ? Element::complex : Element::real;
}

/// A cache for all the chunks that two stretches of the first axis touch. Rows are written and read across
/// those, and a chunk with a checksum can only be moved whole.
Hdf5Handle access_for(const Parts& file, const Hdf5File::Dataset& dataset) {
  constexpr double most_bytes = 0x1p28, most_slots = 0x1p22;
  auto bytes = static_cast<double>(dataset.element_bytes());
  double slots = 1;
  for (std::size_t axis = 0; axis < dataset.chunk.size(); ++axis) {
    const std::size_t across = dataset.chunk[0] == 1 ? 1
                               : axis == 0           ? 2
                                                     : dataset.shape[axis] / dataset.chunk[axis] + 1;
    bytes *= static_cast<double>(across * dataset.chunk[axis]);
    slots *= static_cast<double>(std::bit_ceil(across));  // so that HDF5's hash has no collisions
  }
  Hdf5Handle access = file.owned(H5Pcreate(H5P_DATASET_ACCESS), dataset.name);
  file.checked(H5Pset_chunk_cache(access, static_cast<std::size_t>(std::min(slots, most_slots)),
                                  static_cast<std::size_t>(std::min(bytes, most_bytes)), 1),
               dataset.name);
  return access;
}

std::string missing_filter_of(const Parts& file, hid_t creation, const std::string& name) {
  for (int index = 0; index < file.checked(H5Pget_nfilters(creation), name); ++index) {
    std::array<char, 64> label{};
    const H5Z_filter_t filter = file.checked(
        H5Pget_filter2(creation, index, nullptr, nullptr, nullptr, label.size(), label.data(), nullptr),
        name);
    if (H5Zfilter_avail(filter) <= 0) return fmt::format("\"{}\" (filter {})", label.data(), filter);
  }
  return "";
}

/// A selection in a dataset, and a whole array in memory for it.
struct Block {
  Block(Parts& file, const std::string& name, const Extent& start, const Extent& count)
      : dataset(file.open(name)) {
    const Extent& shape = dataset.facts.shape;
    if (shape.size() != count.size()) file.refuse(name, fmt::format("it must have {} axes", count.size()));
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (start.at(axis) > shape[axis] || count[axis] > shape[axis] - start[axis])
        file.refuse(name,
                    "it is smaller than the rest of the file says, so it is damaged or has been edited");
      elements *= count[axis];
    }
    if (!dataset.missing_filter.empty())
      throw Unreadable(
          fmt::format("cannot read {} ({}): it is compressed with {}, which this HDF5 lacks; write it "
                      "with gzip, or with no compression",
                      file.name, name, dataset.missing_filter));
    if (!dataset.has_own_type && is_complex()) require_complex(file, name);
    in_file = file.owned(H5Dget_space(dataset.id), name);
    file.checked(H5Sselect_hyperslab(in_file, H5S_SELECT_SET, sizes(start).data(), nullptr,
                                     sizes(count).data(), nullptr),
                 name);
    in_memory =
        file.owned(H5Screate_simple(static_cast<int>(count.size()), sizes(count).data(), nullptr), name);
  }

  void require_complex(const Parts& file, const std::string& name) const {
    const Hdf5Handle stored = file.owned(H5Dget_type(dataset.id), name);
    if (H5Tget_member_index(stored, "r") < 0 || H5Tget_member_index(stored, "i") < 0)
      file.refuse(name, "it must hold the compound {r, i}");
  }

  [[nodiscard]] bool is_complex() const { return dataset.facts.element == Element::complex; }
  [[nodiscard]] std::size_t doubles() const { return elements * (is_complex() ? 2 : 1); }
  [[nodiscard]] hid_t type_of_doubles() const { return is_complex() ? dataset.type : H5T_NATIVE_DOUBLE; }
  void require_size(const Parts& file, std::size_t bytes) const {
    if (bytes != elements * dataset.facts.element_bytes())
      file.refuse(dataset.facts.name, "its elements have another type than they should");
  }

  Parts::OpenDataset& dataset;
  Hdf5Handle in_file, in_memory;
  std::size_t elements = 1;
};

}  // namespace

std::size_t even_piece(std::size_t length, std::size_t most) {
  if (length == 0) return 1;
  const std::size_t pieces = (length + most - 1) / most;
  return (length + pieces - 1) / pieces;
}

std::size_t Hdf5File::Dataset::element_bytes() const {
  return element_sizes.at(static_cast<std::size_t>(element));
}

Parts::OpenDataset& Hdf5File::Parts::open(const std::string& path) {
  if (const auto found = open_datasets.find(path); found != open_datasets.end()) return found->second;
  Dataset facts{path, Element::real, {}};
  bool has_own_type = false;
  std::string missing_filter;
  {
    const Hdf5Handle id = owned(H5Dopen2(file, path.c_str(), H5P_DEFAULT), path);
    const Hdf5Handle space = owned(H5Dget_space(id), path);
    std::vector<hsize_t> extent(checked(H5Sget_simple_extent_ndims(space), path));
    std::vector<hsize_t> limit = extent;
    checked(H5Sget_simple_extent_dims(space, extent.data(), limit.data()), path);
    facts.shape.assign(extent.begin(), extent.end());
    facts.grows = !limit.empty() && limit[0] == H5S_UNLIMITED;
    const Hdf5Handle creation = owned(H5Dget_create_plist(id), path);
    if (H5Pget_layout(creation) == H5D_CHUNKED) {
      checked(H5Pget_chunk(creation, static_cast<int>(extent.size()), extent.data()), path);
      facts.chunk.assign(extent.begin(), extent.end());
      if (std::count(extent.begin(), extent.end(), 0) > 0)
        refuse(path, "it is damaged: its chunks are empty");
    }
    const Hdf5Handle stored = owned(H5Dget_type(id), path);
    facts.element = element_of(*this, stored, path);
    has_own_type = !extent.empty() && H5Tequal(stored, type_of(*this, facts.element)) > 0;
    missing_filter = missing_filter_of(*this, creation, path);
  }
  // A cache can be set only when a dataset is opened.
  OpenDataset opened{owned(H5Dopen2(file, path.c_str(), access_for(*this, facts)), path),
                     type_of(*this, facts.element), facts, has_own_type, missing_filter};
  return open_datasets.emplace(path, std::move(opened)).first->second;
}

void Hdf5File::create(Dataset dataset) {
  constexpr std::size_t most_bytes_in_chunk = std::size_t{1} << 20U;
  Parts& own = *parts_;
  const std::string name = dataset.name;
  const int rank = static_cast<int>(dataset.shape.size());
  if (dataset.chunk.empty()) {
    dataset.chunk.assign(rank, 1);
    dataset.chunk.back() = even_piece(dataset.shape.back(), most_bytes_in_chunk / dataset.element_bytes());
  }
  std::vector<hsize_t> limit = sizes(dataset.shape);
  for (std::size_t axis = 0; axis < limit.size(); ++axis) {
    if ((axis == 0 && dataset.grows) || limit[axis] == 0) limit[axis] = H5S_UNLIMITED;  // no chunk is empty
  }
  const Hdf5Handle creation = own.owned(H5Pcreate(H5P_DATASET_CREATE), name);
  own.checked(H5Pset_chunk(creation, rank, sizes(dataset.chunk).data()), name);
  // Fletcher's checksum of zeros is zero, so it passes a chunk that has been wiped. zlib's header does not.
  // At level 0 it only copies. The state needs none of this, since it has its hash.
  if (dataset.grows) own.checked(H5Pset_deflate(creation, 0), name);
  own.checked(H5Pset_fletcher32(creation), name);
  const Hdf5Handle links = own.owned(H5Pcreate(H5P_LINK_CREATE), name);
  own.checked(H5Pset_create_intermediate_group(links, 1), name);
  const Hdf5Handle space = own.owned(H5Screate_simple(rank, sizes(dataset.shape).data(), limit.data()), name);
  Hdf5Handle type = type_of(own, dataset.element);
  Hdf5Handle id = own.owned(
      H5Dcreate2(own.file, name.c_str(), type, space, links, creation, access_for(own, dataset)), name);
  own.open_datasets.emplace(name,
                            Parts::OpenDataset{std::move(id), std::move(type), std::move(dataset), true});
  own.created.push_back(name);
}

std::vector<Hdf5File::Dataset> Hdf5File::created() const {
  std::vector<Dataset> all;
  for (const std::string& name : parts_->created) all.push_back(parts_->open(name).facts);
  return all;
}

std::optional<Hdf5File::Dataset> Hdf5File::describe(const std::string& name) const {
  const Parts::OpenDataset& dataset = parts_->open(name);
  return dataset.has_own_type ? std::optional(dataset.facts) : std::nullopt;
}

bool Hdf5File::can_decompress(const std::string& name) const {
  return parts_->open(name).missing_filter.empty();
}

void Hdf5File::resize(const std::string& name, std::size_t length) {
  Parts::OpenDataset& dataset = parts_->open(name);
  dataset.facts.shape.at(0) = length;
  parts_->checked(H5Dset_extent(dataset.id, sizes(dataset.facts.shape).data()), name);
}

Extent Hdf5File::shape(const std::string& name) const {
  if (!parts_->open_datasets.contains(name) && !has(name)) parts_->refuse("", "it has no " + name);
  return parts_->open(name).facts.shape;
}

void Hdf5File::write(const std::string& name, const Extent& start, const Extent& count,
                     std::span<const double> values) {
  if (values.empty()) return;
  const Block block(*parts_, name, start, count);
  if (block.doubles() != values.size()) throw std::logic_error(name + ": the values do not fill the block");
  parts_->checked(H5Dwrite(block.dataset.id, block.type_of_doubles(), block.in_memory, block.in_file,
                           H5P_DEFAULT, values.data()),
                  name);
}

std::vector<double> Hdf5File::read(const std::string& name, const Extent& start, const Extent& count) const {
  const Block block(*parts_, name, start, count);
  std::vector<double> values(block.doubles());
  parts_->checked(H5Dread(block.dataset.id, block.type_of_doubles(), block.in_memory, block.in_file,
                          H5P_DEFAULT, values.data()),
                  name);
  return values;
}

void Hdf5File::write_bytes(const std::string& name, const Extent& start, const Extent& count,
                           std::span<const std::byte> bytes) {
  const Block block(*parts_, name, start, count);
  block.require_size(*parts_, bytes.size());
  parts_->checked(H5Dwrite(block.dataset.id, block.dataset.type, block.in_memory, block.in_file, H5P_DEFAULT,
                           bytes.data()),
                  name);
}

void Hdf5File::read_bytes(const std::string& name, const Extent& start, const Extent& count,
                          std::span<std::byte> bytes) const {
  const Block block(*parts_, name, start, count);
  block.require_size(*parts_, bytes.size());
  parts_->checked(H5Dread(block.dataset.id, block.dataset.type, block.in_memory, block.in_file, H5P_DEFAULT,
                          bytes.data()),
                  name);
}

std::size_t Hdf5File::append(const std::string& name, std::span<const double> values) {
  const std::size_t first = shape(name).at(0);
  resize(name, first + values.size());
  write(name, {first}, {values.size()}, values);
  return first;
}

}  // namespace lockstep
