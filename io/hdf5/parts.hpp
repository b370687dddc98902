// What the files that implement `Hdf5File` share. No other code includes HDF5.
#pragma once

#include <utility>

#include <hdf5.h>

#include <lockstep/core/support/process.hpp>
#include <lockstep/io/hdf5.hpp>

namespace lockstep {

class Hdf5Handle {
 public:
  explicit Hdf5Handle(hid_t id = -1) : id_(id) {}
  Hdf5Handle(Hdf5Handle&& other) noexcept : id_(other.release()) {}
  Hdf5Handle& operator=(Hdf5Handle&& other) noexcept {
    std::swap(id_, other.id_);
    return *this;
  }
  ~Hdf5Handle() {
    if (id_ >= 0) H5Idec_ref(id_);
  }
  operator hid_t() const { return id_; }
  hid_t release() { return std::exchange(id_, -1); }

 private:
  hid_t id_;
};

inline std::string member_path(const std::string& group, const std::string& member) {
  return (group == "/" ? "" : group) + "/" + member;
}

struct Hdf5File::Parts {
  /// A dataset stays open, so that its cache gathers small writes into whole chunks.
  struct OpenDataset {
    Hdf5Handle id, type;  ///< the type in memory
    Dataset facts;
    bool has_own_type;
    std::string missing_filter{};  ///< one that it is compressed with, and that this HDF5 lacks
  };

  /// These throw unless a call has succeeded. `what` names the object, for the message.
  template <class Status>
  Status checked(Status status, const std::string& what) const {
    if (status < 0) fail(what);
    return status;
  }
  [[nodiscard]] Hdf5Handle owned(hid_t id, const std::string& what) const {
    return Hdf5Handle(checked(id, what));
  }
  [[noreturn]] void fail(const std::string& what) const;
  [[noreturn]] void refuse(const std::string& what, const std::string& reason) const;

  OpenDataset& open(const std::string& path);
  /// The names in a group.
  [[nodiscard]] std::vector<std::string> members(const std::string& group) const;
  [[nodiscard]] H5L_info_t link(const std::string& path) const;
  /// The value of an attribute that is one string of variable length.
  [[nodiscard]] std::string text_of(hid_t attribute, const std::string& what) const;

  std::string name;
  Mode mode;
  Descriptor lock{};
  Hdf5Handle file{};
  std::map<std::string, OpenDataset> open_datasets{};
  std::vector<std::string> created{};
  std::map<std::string, Value> attributes_set{};
};

}  // namespace lockstep
