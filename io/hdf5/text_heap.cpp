// HDF5 keeps strings of variable length in a "global heap" that has no checksum, and it can hang or crash on
// one that is damaged. So they are read here, as section III.E of the HDF5 File Format Specification has
// them.
#include <array>
#include <cerrno>
#include <cstring>

#include <unistd.h>

#include <lockstep/io/files.hpp>
#include <lockstep/io/hdf5/parts.hpp>

namespace lockstep {
namespace {

/// What an attribute holds in place of its string: 4 bytes of length, 8 of address and 4 of index.
using HeapReference = std::array<char, 16>;
constexpr std::size_t heap_header_bytes = 16;  // of a collection, and of each object in it
constexpr const char* reference_tag = "lockstep heap reference";

template <class Number>
Number number_at(std::span<const char> bytes, std::size_t offset) {
  Number number{};
  std::memcpy(&number, bytes.subspan(offset, sizeof number).data(), sizeof number);
  return number;
}

/// A conversion to the type of `reference_type` that leaves the reference as it is in the file.
herr_t keep_reference(hid_t from, hid_t to, H5T_cdata_t* state, std::size_t /*count*/, std::size_t /*stride*/,
                      std::size_t /*background_stride*/, void* /*values*/, void* /*background*/,
                      hid_t /*transfer*/) {
  if (state->command != H5T_CONV_INIT) return 0;
  state->need_bkg = H5T_BKG_NO;
  return H5Tget_size(from) == sizeof(HeapReference) && H5Tget_size(to) == sizeof(HeapReference) ? 0 : -1;
}

hid_t reference_type() {
  static const hid_t type = [] {
    const Hdf5Handle text(H5Tcopy(H5T_C_S1));
    const hid_t made = H5Tcreate(H5T_OPAQUE, sizeof(HeapReference));
    H5Tset_size(text, H5T_VARIABLE);
    H5Tset_tag(made, reference_tag);
    H5Tregister(H5T_PERS_SOFT, reference_tag, text, made, keep_reference);
    return made;
  }();
  return type;
}

/// Nothing if the collection is not whole, or lacks the object.
std::optional<std::string_view> object_in(std::string_view collection, std::uint32_t index) {
  std::optional<std::string_view> found;
  for (std::string_view rest = collection.substr(heap_header_bytes); rest.size() >= heap_header_bytes;) {
    const auto own_index = number_at<std::uint16_t>(rest, 0);
    const auto size = number_at<std::uint64_t>(rest, 8);
    if (own_index == 0) return size == rest.size() ? found : std::nullopt;  // the free space
    rest.remove_prefix(heap_header_bytes);
    if (size > rest.size()) return std::nullopt;
    if (own_index == index) found = rest.substr(0, size);
    rest.remove_prefix(std::min<std::size_t>((size + 7) / 8 * 8, rest.size()));
  }
  return found;
}

}  // namespace

std::string Hdf5File::Parts::text_of(hid_t attribute, const std::string& what) const {
  HeapReference reference{};
  checked(H5Aread(attribute, reference_type(), reference.data()), what);
  const auto length = number_at<std::uint32_t>(reference, 0);
  if (length == 0) return "";

  hsize_t base = 0;
  hsize_t end = 0;
  void* descriptor = nullptr;
  checked(H5Pget_userblock(owned(H5Fget_create_plist(file), what), &base), what);
  checked(H5Fget_filesize(file, &end), what);
  checked(H5Fget_vfd_handle(file, H5P_DEFAULT, &descriptor), what);
  const std::uint64_t address = base + number_at<std::uint64_t>(reference, 4);
  const auto require = [&](bool holds) {
    if (!holds) refuse(what, "it is damaged: the heap that holds its text is broken");
  };
  const auto read_start = [&](std::uint64_t size) {
    require(size >= heap_header_bytes && address <= end && size <= end - address);
    std::string bytes(size, '\0');
    const ssize_t count =
        pread(*static_cast<int*>(descriptor), bytes.data(), size, static_cast<off_t>(address));
    if (count < 0) cannot_read(name, errno);
    require(count == std::ssize(bytes) && bytes.starts_with("GCOL\1"));
    return bytes;
  };
  const std::string collection = read_start(number_at<std::uint64_t>(read_start(heap_header_bytes), 8));
  const std::optional<std::string_view> text = object_in(collection, number_at<std::uint32_t>(reference, 12));
  require(text && text->size() == length);
  return std::string(*text);
}

}  // namespace lockstep
