#include <lockstep/io/hdf5/parts.hpp>

namespace lockstep {
namespace {

template <class Wanted>
Wanted attribute_as(const Hdf5File::Parts& file, Hdf5File::Value value, const std::string& name) {
  if (!std::holds_alternative<Wanted>(value)) file.refuse("attribute " + name, "it has the wrong type");
  return std::get<Wanted>(std::move(value));
}

}  // namespace

bool Hdf5File::has_attribute(const std::string& name) const {
  return parts_->checked(H5Aexists(parts_->file, name.c_str()), "attribute " + name) > 0;
}

// Text has a variable length, since h5py reads any other string as bytes.
void Hdf5File::set_attribute(const std::string& name, const Value& value) {
  Parts& own = *parts_;
  const std::string what = "attribute " + name;
  const auto* text = std::get_if<std::string>(&value);
  const char* characters = text != nullptr ? text->c_str() : nullptr;
  const void* from = &characters;
  hid_t base = H5T_C_S1;
  if (const auto* whole = std::get_if<std::int64_t>(&value))
    std::tie(from, base) = std::pair(whole, H5T_NATIVE_INT64);
  if (const auto* real = std::get_if<double>(&value))
    std::tie(from, base) = std::pair(real, H5T_NATIVE_DOUBLE);
  const Hdf5Handle type = own.owned(H5Tcopy(base), what);
  if (text != nullptr) {
    own.checked(H5Tset_size(type, H5T_VARIABLE), what);
    own.checked(H5Tset_cset(type, H5T_CSET_UTF8), what);
  }
  if (has_attribute(name)) own.checked(H5Adelete(own.file, name.c_str()), what);
  const Hdf5Handle scalar = own.owned(H5Screate(H5S_SCALAR), what);
  own.checked(
      H5Awrite(own.owned(H5Acreate2(own.file, name.c_str(), type, scalar, H5P_DEFAULT, H5P_DEFAULT), what),
               type, from),
      what);
  own.attributes_set[name] = value;
}

const std::map<std::string, Hdf5File::Value>& Hdf5File::attributes_set() const {
  return parts_->attributes_set;
}

Hdf5File::Value Hdf5File::attribute(const std::string& name) const {
  const Parts& own = *parts_;
  if (const auto set = own.attributes_set.find(name); set != own.attributes_set.end()) return set->second;
  const std::string what = "attribute " + name;
  if (!has_attribute(name)) own.refuse("", "it has no " + what);
  const Hdf5Handle attribute = own.owned(H5Aopen(own.file, name.c_str(), H5P_DEFAULT), what);
  if (H5Sget_simple_extent_npoints(own.owned(H5Aget_space(attribute), what)) != 1)
    own.refuse(what, "it must be a single value");
  const Hdf5Handle type = own.owned(H5Aget_type(attribute), what);
  if (H5Tis_variable_str(type) > 0) return own.text_of(attribute, what);
  const auto read = [&](hid_t as, auto number) {
    own.checked(H5Aread(attribute, as, &number), what);
    return Value(number);
  };
  return H5Tget_class(type) == H5T_INTEGER ? read(H5T_NATIVE_INT64, std::int64_t{})
                                           : read(H5T_NATIVE_DOUBLE, 0.0);
}

std::int64_t Hdf5File::whole_attribute(const std::string& name) const {
  return attribute_as<std::int64_t>(*parts_, attribute(name), name);
}

double Hdf5File::real_attribute(const std::string& name) const {
  return attribute_as<double>(*parts_, attribute(name), name);
}

std::string Hdf5File::text_attribute(const std::string& name) const {
  return attribute_as<std::string>(*parts_, attribute(name), name);
}

}  // namespace lockstep
