// Copying what one file has and another lacks, whatever it holds.
#include <cstring>
#include <deque>

#include <lockstep/io/hdf5/parts.hpp>

namespace lockstep {
namespace {

using Parts = Hdf5File::Parts;

/// All the elements of a dataset or an attribute, in memory.
class StoredValues {
 public:
  StoredValues(const Parts& file, hid_t stored_type, Hdf5Handle stored_space, const std::string& what)
      : type(file.owned(H5Tcopy(stored_type), what)),
        space(std::move(stored_space)),
        count(file.checked(H5Sget_simple_extent_npoints(space), what)),
        bytes(count * H5Tget_size(type)) {}
  StoredValues(const StoredValues&) = delete;
  StoredValues& operator=(const StoredValues&) = delete;
  ~StoredValues() {
    if (count == 0) return;
#if H5_VERSION_GE(1, 12, 0)
    H5Treclaim(type, space, H5P_DEFAULT, bytes.data());
#else
    H5Dvlen_reclaim(type, space, H5P_DEFAULT, bytes.data());
#endif
  }

  Hdf5Handle type, space;
  std::size_t count;
  std::vector<std::byte> bytes;
};

/// Links and references hold addresses, which differ in the copy. So it makes all objects first, noting the
/// path of each address, and their attributes and references last.
class TreeCopy {
 public:
  TreeCopy(const Parts& from, const Parts& to, const std::set<std::string>& except)
      : from_(from), to_(to), except_(except) {}

  std::size_t run() {
    find_missing("/");
    for (; !missing_.empty(); missing_.pop_front()) copy_link(missing_.front());
    for (const auto& [address, path] : paths_) copy_attributes(path);
    for (const std::string& path : with_references_) copy_references(path);
    return bytes_;
  }

 private:
  [[nodiscard]] Hdf5Handle source(const std::string& path) const {
    return from_.owned(H5Oopen(from_.file, path.c_str(), H5P_DEFAULT), path);
  }

  [[nodiscard]] hobj_ref_t address_of(hid_t location, const std::string& path) const {
    hobj_ref_t address = 0;
    from_.checked(H5Rcreate(&address, location, path.c_str(), H5R_OBJECT, -1), path);
    return address;
  }

  /// Both files have `path`.
  void find_missing(const std::string& path) {
    if (!paths_.emplace(address_of(from_.file, path), path).second || H5Iget_type(source(path)) != H5I_GROUP)
      return;
    for (const std::string& member : from_.members(path)) {
      const std::string child = member_path(path, member);
      if (except_.contains(child)) continue;
      if (to_.checked(H5Lexists(to_.file, child.c_str(), H5P_DEFAULT), child) > 0) {
        find_missing(child);
      } else {
        missing_.push_back(child);
      }
    }
  }

  void copy_link(const std::string& path) {
    const char* name = path.c_str();
    const H5L_info_t link = from_.link(path);
    if (link.type == H5L_TYPE_HARD) {
      const auto [first, is_new] = paths_.emplace(address_of(from_.file, path), path);
      if (is_new) return copy_object(path);
      to_.checked(H5Lcreate_hard(to_.file, first->second.c_str(), to_.file, name, H5P_DEFAULT, H5P_DEFAULT),
                  path);
      return;
    }
    std::vector<char> target(link.u.val_size);
    from_.checked(H5Lget_val(from_.file, name, target.data(), target.size(), H5P_DEFAULT), path);
    to_.checked(
        link.type == H5L_TYPE_SOFT
            ? H5Lcreate_soft(target.data(), to_.file, name, H5P_DEFAULT, H5P_DEFAULT)
            : H5Lcreate_ud(to_.file, name, link.type, target.data(), target.size(), H5P_DEFAULT, H5P_DEFAULT),
        path);
  }

  void copy_object(const std::string& path) {
    const Hdf5Handle object = source(path);
    if (H5Iget_type(object) == H5I_GROUP) {
      unsigned order = 0;
      from_.checked(H5Pget_link_creation_order(from_.owned(H5Gget_create_plist(object), path), &order), path);
      const Hdf5Handle creation = to_.owned(H5Pcreate(H5P_GROUP_CREATE), path);
      to_.checked(H5Pset_link_creation_order(creation, order), path);
      const Hdf5Handle group =
          to_.owned(H5Gcreate2(to_.file, path.c_str(), H5P_DEFAULT, creation, H5P_DEFAULT), path);
      for (const std::string& member : from_.members(path)) missing_.push_back(member_path(path, member));
      return;
    }
    const Hdf5Handle options = to_.owned(H5Pcreate(H5P_OBJECT_COPY), path);
    to_.checked(H5Pset_copy_object(options, H5O_COPY_WITHOUT_ATTR_FLAG), path);
    to_.checked(H5Ocopy(from_.file, path.c_str(), to_.file, path.c_str(), options, H5P_DEFAULT), path);
    if (H5Iget_type(object) != H5I_DATASET) return;
    bytes_ += H5Dget_storage_size(object);
    if (H5Tdetect_class(from_.owned(H5Dget_type(object), path), H5T_REFERENCE) > 0)
      with_references_.push_back(path);
  }

  void copy_attributes(const std::string& path) const {
    std::vector<std::string> names;
    const auto keep = [](hid_t /*object*/, const char* name, const H5A_info_t* /*facts*/,
                         void* to) -> herr_t {
      static_cast<std::vector<std::string>*>(to)->emplace_back(name);
      return 0;
    };
    const Hdf5Handle object = source(path);
    from_.checked(H5Aiterate2(object, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, keep, &names), path);
    const Hdf5Handle twin = to_.owned(H5Oopen(to_.file, path.c_str(), H5P_DEFAULT), path);
    for (const std::string& name : names) {
      const std::string what = "attribute " + name;
      if ((path == "/" && except_.contains(name)) || to_.checked(H5Aexists(twin, name.c_str()), what) > 0)
        continue;
      const Hdf5Handle attribute = from_.owned(H5Aopen(object, name.c_str(), H5P_DEFAULT), what);
      StoredValues values(from_, from_.owned(H5Aget_type(attribute), what),
                          from_.owned(H5Aget_space(attribute), what), what);
      if (from_.mode == Hdf5File::Mode::read && values.count == 1 && H5Tis_variable_str(values.type) > 0)
        static_cast<void>(from_.text_of(attribute, what));  // checks it
      const Hdf5Handle copy = to_.owned(
          H5Acreate2(twin, name.c_str(), values.type, values.space, H5P_DEFAULT, H5P_DEFAULT), what);
      if (values.count == 0) continue;
      from_.checked(H5Aread(attribute, values.type, values.bytes.data()), what);
      redirect(values.type, values.bytes.data(), values.count);
      to_.checked(H5Awrite(copy, values.type, values.bytes.data()), what);
    }
  }

  void copy_references(const std::string& path) const {
    const Hdf5Handle dataset = source(path);
    StoredValues values(from_, from_.owned(H5Dget_type(dataset), path),
                        from_.owned(H5Dget_space(dataset), path), path);
    if (values.count == 0) return;
    from_.checked(H5Dread(dataset, values.type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values.bytes.data()), path);
    redirect(values.type, values.bytes.data(), values.count);
    const Hdf5Handle copy = to_.owned(H5Dopen2(to_.file, path.c_str(), H5P_DEFAULT), path);
    to_.checked(H5Dwrite(copy, values.type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values.bytes.data()), path);
  }

  /// Makes the references within `count` elements lead into the copy.
  void redirect(hid_t type, std::byte* elements, std::size_t count) const {
    if (H5Tdetect_class(type, H5T_REFERENCE) <= 0) return;
    const std::size_t size = H5Tget_size(type);
    const H5T_class_t kind = H5Tget_class(type);
    for (std::byte* element = elements; element != elements + count * size; element += size) {
      if (kind == H5T_REFERENCE) {
        redirect_one(type, element);
      } else if (kind == H5T_COMPOUND) {
        for (int member = 0; member < H5Tget_nmembers(type); ++member)
          redirect(Hdf5Handle(H5Tget_member_type(type, member)), element + H5Tget_member_offset(type, member),
                   1);
      } else if (const Hdf5Handle base(H5Tget_super(type)); kind == H5T_ARRAY) {
        redirect(base, element, size / H5Tget_size(base));
      } else {
        hvl_t list{};
        std::memcpy(&list, element, sizeof(list));
        redirect(base, static_cast<std::byte*>(list.p), list.len);
      }
    }
  }

  /// One that leads to nothing in the copy becomes a null reference.
  void redirect_one(hid_t type, std::byte* reference) const {
    const char* what = "a reference";
    const bool is_region = H5Tequal(type, H5T_STD_REF_DSETREG) > 0;
    if (!is_region && H5Tequal(type, H5T_STD_REF_OBJ) <= 0)
      from_.refuse(what, "it is of a kind that cannot be copied");
    hdset_reg_ref_t region{};
    hobj_ref_t address = 0;
    void* const value = is_region ? static_cast<void*>(&region) : &address;
    const std::size_t size = H5Tget_size(type);
    std::memcpy(value, reference, size);
    std::memset(reference, 0, size);
    Hdf5Handle selection;
    if (is_region) {
      const Hdf5Handle dataset(H5Rdereference2(from_.file, H5P_DEFAULT, H5R_DATASET_REGION, value));
      if (dataset < 0) return;
      address = address_of(dataset, ".");
      selection = from_.owned(H5Rget_region(from_.file, H5R_DATASET_REGION, value), what);
    }
    const auto found = paths_.find(address);
    if (found == paths_.end()) return;
    to_.checked(H5Rcreate(value, to_.file, found->second.c_str(), is_region ? H5R_DATASET_REGION : H5R_OBJECT,
                          selection),
                what);
    std::memcpy(reference, value, size);
  }

  const Parts& from_;
  const Parts& to_;
  const std::set<std::string>& except_;
  std::map<hobj_ref_t, std::string> paths_;  ///< of the objects that both files have, by address in `from_`
  std::deque<std::string> missing_;          ///< links that are still to be copied
  std::vector<std::string> with_references_;
  std::size_t bytes_ = 0;
};

}  // namespace

std::size_t Hdf5File::copy_missing(const Hdf5File& from, const std::set<std::string>& except) {
  return TreeCopy(*from.parts_, *parts_, except).run();
}

}  // namespace lockstep
