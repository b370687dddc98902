// Opening and closing a file, and what its failures mean.
#include <cerrno>

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include <lockstep/io/files.hpp>
#include <lockstep/io/hdf5/parts.hpp>

namespace lockstep {
namespace {

struct Hdf5Failure {
  std::string innermost = "HDF5 gave no reason";
  std::string all;

  /// The `errno` of the system call that failed, or 0.
  [[nodiscard]] int system_error() const {
    constexpr std::string_view label = "errno = ";
    const std::size_t at = all.find(label);
    return at == std::string::npos ? 0 : std::atoi(all.c_str() + at + label.size());
  }
  [[nodiscard]] bool mentions(const char* words) const { return all.find(words) != std::string::npos; }
};

Hdf5Failure last_failure() {
  Hdf5Failure failure;
  const auto keep = [](unsigned /*depth*/, const H5E_error2_t* error, void* to) -> herr_t {
    const std::string text = error->desc != nullptr ? error->desc : "";
    static_cast<Hdf5Failure*>(to)->innermost = text.substr(0, text.find('\n'));
    static_cast<Hdf5Failure*>(to)->all += text + "\n";
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_DOWNWARD, keep, &failure);
  return failure;
}

/// HDF5 would take this lock itself, but fails on a file system that has none.
Descriptor lock_for_reading(const std::filesystem::path& path) {
  std::error_code absent;
  if (std::filesystem::is_directory(path, absent))
    throw Unreadable(path.string() + " is a folder, not a file");
  if (std::filesystem::is_other(path, absent)) cannot_read(path, ESPIPE);
  Descriptor file = open_to_read(path);
  if (flock(file.get(), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK)
    throw Unreadable(fmt::format("cannot read {}: another program has locked it for writing", path.string()));
  return file;
}

}  // namespace

void Hdf5File::Parts::fail(const std::string& what) const {
  const Hdf5Failure failure = last_failure();
  if (const int error = failure.system_error())
    mode == Mode::read ? cannot_read(name, error) : cannot_write(name, error);
  if (mode != Mode::read) refuse(what, failure.innermost);
  if (failure.mentions("already open for write"))
    throw Unreadable(fmt::format(
        "cannot read {}: it is marked as open for writing; if no program has it open, h5clear -s mends that",
        name));
  if (failure.mentions("signature not found"))
    refuse(what, "it is not an HDF5 file, or its start is damaged");
  if (failure.mentions("conversion path")) refuse(what, "it has a type that cannot be used here");
  if (failure.innermost.find("version") != std::string::npos) {
    const std::string reason = fmt::format(
        "it is damaged, or has a newer format than HDF5 {}.{} reads, as h5py's "
        "libver=\"latest\" can give; write it without that ({})",
        H5_VERS_MAJOR, H5_VERS_MINOR, failure.innermost);
    // HDF5 decodes the messages of an object once its header has passed its checksum.
    if (failure.innermost.find("message") == std::string::npos) refuse(what, reason);
    throw Unreadable(fmt::format("cannot read {} ({}): {}", name, what, reason));
  }
  refuse(what, "it is damaged: " + failure.innermost);
}

void Hdf5File::Parts::refuse(const std::string& what, const std::string& reason) const {
  const std::string detail = fmt::format("{}{}: {}", name, what.empty() ? "" : " (" + what + ")", reason);
  if (mode == Mode::read) throw InputError("cannot read " + detail);
  throw EnvironmentError("cannot write " + detail);
}

Hdf5File::Hdf5File(const std::filesystem::path& path, Mode mode, const std::filesystem::path& name)
    : parts_(std::make_unique<Parts>(Parts{name.empty() ? path : name, mode})) {
  H5dont_atexit();                              // its clean-up crashes on a file whose closing failed
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);  // failures are thrown, not printed
  Parts& own = *parts_;
  if (mode == Mode::read) own.lock = lock_for_reading(path);
  const Hdf5Handle access = own.owned(H5Pcreate(H5P_FILE_ACCESS), "");
  own.checked(H5Pset_file_locking(access, false, true), "");
  if (mode != Mode::create) {
    own.file =
        own.owned(H5Fopen(path.c_str(), mode == Mode::read ? H5F_ACC_RDONLY : H5F_ACC_RDWR, access), "");
    return;
  }
  // The format of 1.8 has checksums on its metadata, and that of 1.10 also on the indices of chunks. The
  // superblock is that of 1.8, since the later one keeps a file from opening if a program crashed with it
  // open.
  constexpr unsigned most_attributes_in_header = 64;
  const Hdf5Handle creation = own.owned(H5Pcreate(H5P_FILE_CREATE), "");
  own.checked(H5Pset_attr_phase_change(creation, most_attributes_in_header, most_attributes_in_header), "");
  own.checked(H5Pset_link_creation_order(creation, H5P_CRT_ORDER_TRACKED), "");
  own.checked(H5Pset_libver_bounds(access, H5F_LIBVER_V18, H5F_LIBVER_V110), "");
  own.file = own.owned(H5Fcreate(path.c_str(), H5F_ACC_TRUNC, creation, access), "");
  own.checked(H5Fset_libver_bounds(own.file, H5F_LIBVER_V110, H5F_LIBVER_V110), "");
}

// If HDF5 fails to write while it closes an object, it frees the object and keeps its identifier, which later
// calls then follow. So what it still has to write is sent where that cannot fail.
Hdf5File::~Hdf5File() {
  if (!parts_ || parts_->mode != Mode::create || parts_->file < 0) return;
  void* descriptor = nullptr;
  if (H5Fget_vfd_handle(parts_->file, H5P_DEFAULT, &descriptor) < 0) return;
  dup3(Descriptor(open("/dev/null", O_RDWR | O_CLOEXEC)).get(), *static_cast<int*>(descriptor), O_CLOEXEC);
  parts_->open_datasets.clear();
  // Closing the file also sets its size, which /dev/null refuses.
  dup3(Descriptor(memfd_create("dropped", MFD_CLOEXEC)).get(), *static_cast<int*>(descriptor), O_CLOEXEC);
}

Hdf5File::Hdf5File(Hdf5File&& other) noexcept = default;

const std::string& Hdf5File::name() const { return parts_->name; }

void Hdf5File::close() {
  parts_->checked(H5Fflush(parts_->file, H5F_SCOPE_LOCAL), "");
  parts_->open_datasets.clear();
  parts_->checked(H5Fclose(parts_->file.release()), "");
}

}  // namespace lockstep
