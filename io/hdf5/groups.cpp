// The tree of a file: what is in it, and copying parts of it whatever they hold.
#include <lockstep/io/hdf5/parts.hpp>

namespace lockstep {
namespace {

using Parts = Hdf5File::Parts;

std::string joined(const std::string& group, const std::string& member) {
  return (group == "/" ? "" : group) + "/" + member;
}

void list_datasets(const Parts& file, const std::string& path, int depth, std::vector<std::string>& names) {
  constexpr int most_levels = 8;  // a user's own groups may hold each other
  const Hdf5Handle object = file.owned(H5Oopen(file.file, path.c_str(), H5P_DEFAULT), path);
  if (H5Iget_type(object) == H5I_DATASET) names.push_back(path);
  if (H5Iget_type(object) != H5I_GROUP || depth == most_levels) return;
  for (const std::string& member : file.members(path)) {
    if (file.link(joined(path, member)).type == H5L_TYPE_HARD)
      list_datasets(file, joined(path, member), depth + 1, names);
  }
}

void copy_attribute(const Parts& from, const Parts& to, const std::string& path, const std::string& name) {
  const std::string what = "attribute " + name;
  const Hdf5Handle source =
      from.owned(H5Aopen_by_name(from.file, path.c_str(), name.c_str(), H5P_DEFAULT, H5P_DEFAULT), what);
  const Hdf5Handle type = from.owned(H5Tcopy(from.owned(H5Aget_type(source), what)), what);
  const Hdf5Handle space = from.owned(H5Aget_space(source), what);
  const auto count = static_cast<std::size_t>(from.checked(H5Sget_simple_extent_npoints(space), what));
  if (from.mode == Hdf5File::Mode::read && count == 1 && H5Tis_variable_str(type) > 0)
    static_cast<void>(from.text_of(source, what));  // checks it
  const Hdf5Handle copy = to.owned(H5Acreate_by_name(to.file, path.c_str(), name.c_str(), type, space,
                                                     H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT),
                                   what);
  if (count == 0) return;
  std::vector<std::byte> value(count * H5Tget_size(type));
  from.checked(H5Aread(source, type, value.data()), what);
  to.checked(H5Awrite(copy, type, value.data()), what);
#if H5_VERSION_GE(1, 12, 0)
  H5Treclaim(type, space, H5P_DEFAULT, value.data());
#else
  H5Dvlen_reclaim(type, space, H5P_DEFAULT, value.data());
#endif
}

void copy_link(const Parts& from, const Parts& to, const std::string& path) {
  const char* name = path.c_str();
  const H5L_info_t link = from.link(path);
  if (link.type == H5L_TYPE_HARD) {
    to.checked(H5Ocopy(from.file, name, to.file, name, H5P_DEFAULT, H5P_DEFAULT), path);
    return;
  }
  std::vector<char> target(link.u.val_size);
  from.checked(H5Lget_val(from.file, name, target.data(), target.size(), H5P_DEFAULT), path);
  to.checked(
      link.type == H5L_TYPE_SOFT
          ? H5Lcreate_soft(target.data(), to.file, name, H5P_DEFAULT, H5P_DEFAULT)
          : H5Lcreate_ud(to.file, name, link.type, target.data(), target.size(), H5P_DEFAULT, H5P_DEFAULT),
      path);
}

/// Both files have `path`.
void copy_missing_below(const Parts& from, const Parts& to, const std::string& path,
                        const std::set<std::string>& except) {
  std::vector<std::string> attributes;
  const auto keep = [](hid_t /*object*/, const char* name, const H5A_info_t* /*facts*/,
                       void* names) -> herr_t {
    static_cast<std::vector<std::string>*>(names)->emplace_back(name);
    return 0;
  };
  from.checked(H5Aiterate_by_name(from.file, path.c_str(), H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, keep,
                                  &attributes, H5P_DEFAULT),
               path);
  for (const std::string& name : attributes) {
    if ((path != "/" || !except.contains(name)) &&
        to.checked(H5Aexists_by_name(to.file, path.c_str(), name.c_str(), H5P_DEFAULT), path) == 0)
      copy_attribute(from, to, path, name);
  }
  if (!from.is_group(path) || !to.is_group(path)) return;
  for (const std::string& member : from.members(path)) {
    const std::string child = joined(path, member);
    if (except.contains(child)) continue;
    if (to.checked(H5Lexists(to.file, child.c_str(), H5P_DEFAULT), child) > 0) {
      copy_missing_below(from, to, child, except);
    } else {
      copy_link(from, to, child);
    }
  }
}

}  // namespace

std::vector<std::string> Hdf5File::Parts::members(const std::string& group) const {
  const Hdf5Handle id = owned(H5Gopen2(file, group.c_str(), H5P_DEFAULT), group);
  unsigned order = 0;
  checked(H5Pget_link_creation_order(owned(H5Gget_create_plist(id), group), &order), group);
  std::vector<std::string> names;
  const auto keep = [](hid_t /*group*/, const char* member, const H5L_info_t* /*facts*/, void* to) -> herr_t {
    static_cast<std::vector<std::string>*>(to)->emplace_back(member);
    return 0;
  };
  checked(H5Literate(id, order != 0 ? H5_INDEX_CRT_ORDER : H5_INDEX_NAME, H5_ITER_INC, nullptr, keep, &names),
          group);
  return names;
}

bool Hdf5File::Parts::is_group(const std::string& path) const {
  return H5Iget_type(owned(H5Oopen(file, path.c_str(), H5P_DEFAULT), path)) == H5I_GROUP;
}

H5L_info_t Hdf5File::Parts::link(const std::string& path) const {
  H5L_info_t facts{};
  checked(H5Lget_info(file, path.c_str(), &facts, H5P_DEFAULT), path);
  return facts;
}

// HDF5 takes a missing group on the way for an error, so each is asked for in turn.
bool Hdf5File::has(const std::string& name) const {
  for (std::size_t end = 0; end != std::string::npos;) {
    end = name.find('/', end + 1);
    if (parts_->checked(H5Lexists(parts_->file, name.substr(0, end).c_str(), H5P_DEFAULT), name) == 0)
      return false;
  }
  return true;
}

void Hdf5File::remove(const std::string& name) {
  parts_->checked(H5Ldelete(parts_->file, name.c_str(), H5P_DEFAULT), name);
}

std::vector<std::string> Hdf5File::datasets(const std::string& path) const {
  std::vector<std::string> names;
  if (path == "/" || has(path)) list_datasets(*parts_, path, 0, names);
  return names;
}

void Hdf5File::copy_missing(const Hdf5File& from, const std::set<std::string>& except) {
  copy_missing_below(*from.parts_, *parts_, "/", except);
}

}  // namespace lockstep
