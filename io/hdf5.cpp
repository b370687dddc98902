#include <cerrno>
#include <memory>
#include <utility>

#include <fmt/format.h>
#include <hdf5.h>

#include <lockstep/core/error.hpp>
#include <lockstep/io/hdf5.hpp>

namespace lockstep {
namespace {

std::vector<hsize_t> sizes(const Hdf5File::Extent& extent) { return {extent.begin(), extent.end()}; }

/// The innermost message on HDF5's error stack, or the system's if a system call failed.
std::string last_failure() {
  if (errno == ENOSPC || errno == EDQUOT || errno == EFBIG) return std::generic_category().message(errno);
  std::string message = "HDF5 gave no reason";
  const auto keep = [](unsigned /*depth*/, const H5E_error2_t* error, void* to) -> herr_t {
    if (error->desc != nullptr) *static_cast<std::string*>(to) = error->desc;
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_DOWNWARD, keep, &message);
  return message.substr(0, message.find('\n'));
}

}  // namespace

class Hdf5File::Handle {
 public:
  explicit Handle(hid_t id) : id_(id) {}
  Handle(Handle&& other) noexcept : id_(other.release()) {}
  Handle& operator=(Handle&&) = delete;
  ~Handle() {
    if (id_ >= 0) H5Idec_ref(id_);
  }
  operator hid_t() const { return id_; }
  hid_t release() { return std::exchange(id_, -1); }

 private:
  hid_t id_;
};

struct Hdf5File::Block {
  Handle dataset, type, in_file, in_memory;
  std::size_t doubles;
};

template <class Status>
Status Hdf5File::checked(Status status, const std::string& what) const {
  if (status >= 0) {
    errno = 0;
    return status;
  }
  const std::string detail = fmt::format("{} ({}): {}", path_.string(), what, last_failure());
  if (mode_ == Mode::read) throw InputError("cannot read " + detail);
  throw EnvironmentError("cannot write " + detail);
}

Hdf5File::Hdf5File(std::filesystem::path path, Mode mode) : path_(std::move(path)), mode_(mode) {
  H5dont_atexit();                              // its clean-up crashes on a file whose closing failed
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);  // failures are thrown, not printed
  if (mode == Mode::read && std::filesystem::is_directory(path_))
    throw InputError(path_.string() + " is a folder, not a file");
  const unsigned access = mode == Mode::read ? H5F_ACC_RDONLY : H5F_ACC_RDWR;
  file_ = checked(mode == Mode::create ? H5Fcreate(path_.c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT)
                                       : H5Fopen(path_.c_str(), access, H5P_DEFAULT),
                  "as HDF5");
}

Hdf5File::~Hdf5File() {
  if (file_ >= 0) H5Fclose(file_);
}

void Hdf5File::flush() { checked(H5Fflush(file_, H5F_SCOPE_LOCAL), "flushing"); }

void Hdf5File::close() { checked(H5Fclose(std::exchange(file_, -1)), "closing"); }

Hdf5File::Handle Hdf5File::type_of(Element element) const {
  if (element == Element::real) return Handle(checked(H5Tcopy(H5T_NATIVE_DOUBLE), "a type"));
  if (element == Element::byte) return Handle(checked(H5Tcopy(H5T_NATIVE_UINT8), "a type"));
  Handle type(checked(H5Tcreate(H5T_COMPOUND, 2 * sizeof(double)), "a type"));
  checked(H5Tinsert(type, "r", 0, H5T_NATIVE_DOUBLE), "a type");
  checked(H5Tinsert(type, "i", sizeof(double), H5T_NATIVE_DOUBLE), "a type");
  return type;
}

Hdf5File::Handle Hdf5File::text_type() const {
  Handle type(checked(H5Tcopy(H5T_C_S1), "a type"));
  checked(H5Tset_size(type, H5T_VARIABLE), "a type");
  checked(H5Tset_cset(type, H5T_CSET_UTF8), "a type");
  return type;
}

Hdf5File::Handle Hdf5File::dataset(const std::string& name) const {
  return Handle(checked(H5Dopen2(file_, name.c_str(), H5P_DEFAULT), name));
}

void Hdf5File::create(const std::string& name, Element element, const Extent& shape, const Extent& chunk) {
  const int rank = static_cast<int>(shape.size());
  const Handle layout(checked(H5Pcreate(H5P_DATASET_CREATE), name));
  std::vector<hsize_t> limit = sizes(shape);
  if (!chunk.empty()) {
    for (std::size_t axis = 0; axis < limit.size(); ++axis) {
      if (axis == 0 || limit[axis] == 0) limit[axis] = H5S_UNLIMITED;  // a chunk cannot be empty
    }
    checked(H5Pset_chunk(layout, rank, sizes(chunk).data()), name);
  }
  const Handle links(checked(H5Pcreate(H5P_LINK_CREATE), name));
  checked(H5Pset_create_intermediate_group(links, 1), name);
  const Handle space(checked(H5Screate_simple(rank, sizes(shape).data(), limit.data()), name));
  const Handle made(
      checked(H5Dcreate2(file_, name.c_str(), type_of(element), space, links, layout, H5P_DEFAULT), name));
}

void Hdf5File::resize(const std::string& name, std::size_t length) {
  Extent extent = shape(name);
  extent.at(0) = length;
  checked(H5Dset_extent(dataset(name), sizes(extent).data()), name);
}

Hdf5File::Extent Hdf5File::shape(const std::string& name) const {
  const Handle space(checked(H5Dget_space(dataset(name)), name));
  std::vector<hsize_t> extent(checked(H5Sget_simple_extent_ndims(space), name));
  checked(H5Sget_simple_extent_dims(space, extent.data(), nullptr), name);
  return {extent.begin(), extent.end()};
}

// HDF5 takes a missing group on the way for an error, so each is asked for in turn.
bool Hdf5File::has(const std::string& name) const {
  for (std::size_t end = 0; end != std::string::npos;) {
    end = name.find('/', end + 1);
    if (checked(H5Lexists(file_, name.substr(0, end).c_str(), H5P_DEFAULT), name) == 0) return false;
  }
  return true;
}

void Hdf5File::remove(const std::string& name) { checked(H5Ldelete(file_, name.c_str(), H5P_DEFAULT), name); }

Hdf5File::Block Hdf5File::select(const std::string& name, const Extent& start, const Extent& count) const {
  if (shape(name).size() != count.size()) {
    throw InputError(fmt::format("{} in {} must have {} axes", name, path_.string(), count.size()));
  }
  Handle set = dataset(name);
  const Handle stored(checked(H5Dget_type(set), name));
  const bool complex = H5Tget_class(stored) == H5T_COMPOUND;
  if (complex && (H5Tget_member_index(stored, "r") < 0 || H5Tget_member_index(stored, "i") < 0)) {
    throw InputError(fmt::format("{} in {} must hold the compound {{r, i}}", name, path_.string()));
  }
  Handle in_file(checked(H5Dget_space(set), name));
  checked(H5Sselect_hyperslab(in_file, H5S_SELECT_SET, sizes(start).data(), nullptr, sizes(count).data(),
                              nullptr),
          name);
  Handle in_memory(
      checked(H5Screate_simple(static_cast<int>(count.size()), sizes(count).data(), nullptr), name));
  const std::size_t doubles = checked(H5Sget_select_npoints(in_file), name) * (complex ? 2 : 1);
  return {std::move(set), type_of(complex ? Element::complex : Element::real), std::move(in_file),
          std::move(in_memory), doubles};
}

void Hdf5File::write(const std::string& name, const Extent& start, const Extent& count,
                     std::span<const double> values) {
  if (values.empty()) return;
  Block block = select(name, start, count);
  if (block.doubles != values.size()) throw std::logic_error(name + ": the values do not fill the block");
  checked(H5Dwrite(block.dataset, block.type, block.in_memory, block.in_file, H5P_DEFAULT, values.data()),
          name);
  checked(H5Dclose(block.dataset.release()), name);  // cached chunks reach the file here
}

std::vector<double> Hdf5File::read(const std::string& name, const Extent& start, const Extent& count) const {
  const Block block = select(name, start, count);
  std::vector<double> values(block.doubles);
  checked(H5Dread(block.dataset, block.type, block.in_memory, block.in_file, H5P_DEFAULT, values.data()),
          name);
  return values;
}

std::size_t Hdf5File::append(const std::string& name, std::span<const double> values) {
  const std::size_t first = shape(name).at(0);
  resize(name, first + values.size());
  write(name, {first}, {values.size()}, values);
  return first;
}

void Hdf5File::write_bytes(const std::string& name, std::span<const std::byte> bytes) {
  Block block = select(name, {0}, {bytes.size()});
  checked(
      H5Dwrite(block.dataset, H5T_NATIVE_UINT8, block.in_memory, block.in_file, H5P_DEFAULT, bytes.data()),
      name);
  checked(H5Dclose(block.dataset.release()), name);
}

void Hdf5File::read_bytes(const std::string& name, std::span<std::byte> bytes) const {
  const Block block = select(name, {0}, {bytes.size()});
  checked(H5Dread(block.dataset, H5T_NATIVE_UINT8, block.in_memory, block.in_file, H5P_DEFAULT, bytes.data()),
          name);
}

bool Hdf5File::has_attribute(const std::string& name) const {
  return checked(H5Aexists(file_, name.c_str()), name) > 0;
}

void Hdf5File::write_attribute(const std::string& name, std::int64_t type, const void* value) {
  if (has_attribute(name)) checked(H5Adelete(file_, name.c_str()), name);
  const Handle scalar(checked(H5Screate(H5S_SCALAR), name));
  const Handle attribute(
      checked(H5Acreate2(file_, name.c_str(), type, scalar, H5P_DEFAULT, H5P_DEFAULT), name));
  checked(H5Awrite(attribute, type, value), name);
}

void Hdf5File::read_attribute(const std::string& name, std::int64_t type, void* value) const {
  const Handle attribute(checked(H5Aopen(file_, name.c_str(), H5P_DEFAULT), name));
  const Handle space(checked(H5Aget_space(attribute), name));
  if (H5Sget_simple_extent_npoints(space) != 1) {
    throw InputError(fmt::format("attribute {} of {} must be a single value", name, path_.string()));
  }
  checked(H5Aread(attribute, type, value), name);
}

void Hdf5File::set_attribute(const std::string& name, std::int64_t value) {
  write_attribute(name, H5T_NATIVE_INT64, &value);
}

void Hdf5File::set_attribute(const std::string& name, const std::string& value) {
  const char* text = value.c_str();
  write_attribute(name, text_type(), &text);
}

void Hdf5File::set_attribute(const std::string& name, double value) {
  write_attribute(name, H5T_NATIVE_DOUBLE, &value);
}

double Hdf5File::real_attribute(const std::string& name) const {
  double value = 0;
  read_attribute(name, H5T_NATIVE_DOUBLE, &value);
  return value;
}

std::int64_t Hdf5File::whole_attribute(const std::string& name) const {
  std::int64_t value = 0;
  read_attribute(name, H5T_NATIVE_INT64, &value);
  return value;
}

std::string Hdf5File::text_attribute(const std::string& name) const {
  char* text = nullptr;
  read_attribute(name, text_type(), &text);
  const std::unique_ptr<void, herr_t (*)(void*)> owner(text, H5free_memory);
  return text != nullptr ? text : "";
}

}  // namespace lockstep
