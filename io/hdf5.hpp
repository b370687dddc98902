// The small part of HDF5 that run files need, with every status checked.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <variant>
#include <vector>

namespace lockstep {

/// A file that it creates has checksums on all of its data and metadata, but for the characters of text
/// attributes. Reading it needs HDF5 1.10.
class Hdf5File {
 public:
  enum class Mode { read, create, update };
  /// A complex number is the compound {r, i}, which h5py reads as complex.
  /// Journals store these numbers. Those after `byte` are for the arrays of a user's state.
  enum class Element { real, complex, byte, f32, complex_f32, f16, bf16, i8, i16, u16, i32, u32, i64, u64 };
  using Extent = std::vector<std::size_t>;
  using Value = std::variant<std::int64_t, double, std::string>;

  struct Dataset {
    std::string name;
    Element element;
    Extent shape;
    /// Chunks that are never written take no room, and read as zero. By default they cut only the last axis.
    Extent chunk{};
    bool grows = false;  ///< along its first axis

    [[nodiscard]] std::size_t element_bytes() const;
  };

  /// A file opened to `read` throws `InputError` for every failure, and `Unreadable` unless the fault is in
  /// what the file holds. The other modes throw `EnvironmentError`. Messages use `name`, if it is given.
  Hdf5File(const std::filesystem::path& path, Mode mode, const std::filesystem::path& name = {});
  ~Hdf5File();
  Hdf5File(Hdf5File&& other) noexcept;

  [[nodiscard]] const std::string& name() const;

  void create(Dataset dataset);
  /// What `create` has made, in order, with the shapes that they have now.
  [[nodiscard]] std::vector<Dataset> created() const;
  /// Sets the length of the first axis.
  void resize(const std::string& name, std::size_t length);
  [[nodiscard]] Extent shape(const std::string& name) const;
  /// Whether there is a dataset or a group at this absolute path.
  [[nodiscard]] bool has(const std::string& name) const;
  void remove(const std::string& name);
  /// The dataset at `path`, or all below it. In a file that `create` made, they are in the order of creation.
  [[nodiscard]] std::vector<std::string> datasets(const std::string& path) const;
  /// Nothing for a dataset of a type that Lockstep does not write.
  [[nodiscard]] std::optional<Dataset> describe(const std::string& name) const;
  [[nodiscard]] bool can_decompress(const std::string& name) const;

  /// The block of `count` elements at `start`. A complex element takes two doubles.
  void write(const std::string& name, const Extent& start, const Extent& count,
             std::span<const double> values);
  [[nodiscard]] std::vector<double> read(const std::string& name, const Extent& start,
                                         const Extent& count) const;
  /// The same for elements of the dataset's own type.
  void write_bytes(const std::string& name, const Extent& start, const Extent& count,
                   std::span<const std::byte> bytes);
  void read_bytes(const std::string& name, const Extent& start, const Extent& count,
                  std::span<std::byte> bytes) const;
  /// Extends a real dataset of one axis. Returns the index of the first new value.
  std::size_t append(const std::string& name, std::span<const double> values);

  void set_attribute(const std::string& name, const Value& value);
  /// What `set_attribute` has set.
  [[nodiscard]] const std::map<std::string, Value>& attributes_set() const;
  [[nodiscard]] bool has_attribute(const std::string& name) const;
  [[nodiscard]] Value attribute(const std::string& name) const;
  [[nodiscard]] std::int64_t whole_attribute(const std::string& name) const;
  [[nodiscard]] double real_attribute(const std::string& name) const;
  [[nodiscard]] std::string text_attribute(const std::string& name) const;

  /// Copies the objects and attributes, of whatever type, that `from` has and this file lacks. `except` has
  /// the paths of objects and the names of root attributes to leave out. Links and references lead to the
  /// same paths as before. Returns the bytes of the datasets that it has copied.
  std::size_t copy_missing(const Hdf5File& from, const std::set<std::string>& except);

  /// A file that was created is whole only after this.
  void close();

  struct Parts;

 private:
  std::unique_ptr<Parts> parts_;
};

/// The size of equal pieces of at most `most`, so that the last one is not mostly empty.
std::size_t even_piece(std::size_t length, std::size_t most);

}  // namespace lockstep
