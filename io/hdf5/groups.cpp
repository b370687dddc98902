// The tree of a file: what is in it.
#include <lockstep/io/hdf5/parts.hpp>

namespace lockstep {
namespace {

void list_datasets(const Hdf5File::Parts& file, const std::string& path, int depth,
                   std::vector<std::string>& names) {
  constexpr int most_levels = 8;  // a user's own groups may hold each other
  const Hdf5Handle object = file.owned(H5Oopen(file.file, path.c_str(), H5P_DEFAULT), path);
  if (H5Iget_type(object) == H5I_DATASET) names.push_back(path);
  if (H5Iget_type(object) != H5I_GROUP || depth == most_levels) return;
  for (const std::string& member : file.members(path)) {
    if (file.link(member_path(path, member)).type == H5L_TYPE_HARD)
      list_datasets(file, member_path(path, member), depth + 1, names);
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

}  // namespace lockstep
