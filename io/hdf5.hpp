// The small part of HDF5 that run files need, with every status checked.
#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

namespace lockstep {

class Hdf5File {
 public:
  enum class Mode { read, create, update };
  /// A complex number is the compound {r, i}, which h5py reads as complex.
  enum class Element { real, complex, byte };
  using Extent = std::vector<std::size_t>;

  /// A file opened to `read` throws `InputError` for every failure; the other modes, `EnvironmentError`.
  Hdf5File(std::filesystem::path path, Mode mode);
  ~Hdf5File();
  Hdf5File(const Hdf5File&) = delete;
  Hdf5File& operator=(const Hdf5File&) = delete;

  /// With a `chunk`, the first axis can grow, and chunks that are never written take no room.
  /// What is not written reads as zero.
  void create(const std::string& name, Element element, const Extent& shape, const Extent& chunk = {});
  /// Sets the length of the first axis.
  void resize(const std::string& name, std::size_t length);
  [[nodiscard]] Extent shape(const std::string& name) const;
  /// Whether there is a dataset or a group at this absolute path.
  [[nodiscard]] bool has(const std::string& name) const;
  void remove(const std::string& name);

  /// The block of `count` elements at `start`. A complex element takes two doubles.
  void write(const std::string& name, const Extent& start, const Extent& count,
             std::span<const double> values);
  [[nodiscard]] std::vector<double> read(const std::string& name, const Extent& start,
                                         const Extent& count) const;

  /// Extends a real dataset of one axis. Returns the index of the first new value.
  std::size_t append(const std::string& name, std::span<const double> values);
  /// The whole of a dataset of bytes, which must have the size of the span.
  void write_bytes(const std::string& name, std::span<const std::byte> bytes);
  void read_bytes(const std::string& name, std::span<std::byte> bytes) const;

  void set_attribute(const std::string& name, std::int64_t value);
  void set_attribute(const std::string& name, double value);
  void set_attribute(const std::string& name, const std::string& value);
  [[nodiscard]] bool has_attribute(const std::string& name) const;
  [[nodiscard]] std::int64_t whole_attribute(const std::string& name) const;
  [[nodiscard]] double real_attribute(const std::string& name) const;
  [[nodiscard]] std::string text_attribute(const std::string& name) const;

  void flush();
  /// The destructor closes too, but cannot report a failed write.
  void close();

 private:
  class Handle;
  struct Block;

  template <class Status>
  Status checked(Status status, const std::string& what) const;
  [[nodiscard]] Handle type_of(Element element) const;
  [[nodiscard]] Handle text_type() const;
  [[nodiscard]] Handle dataset(const std::string& name) const;
  [[nodiscard]] Block select(const std::string& name, const Extent& start, const Extent& count) const;
  void write_attribute(const std::string& name, std::int64_t type, const void* value);
  void read_attribute(const std::string& name, std::int64_t type, void* value) const;

  std::filesystem::path path_;
  Mode mode_;
  std::int64_t file_ = -1;
};

}  // namespace lockstep
