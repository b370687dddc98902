#include <lockstep/adopt/custom_workload.hpp>

namespace lockstep::adopt {

Catalog with_definitions(Catalog others, const std::vector<Definition>& definitions, FloatFlags flags) {
  Catalog catalog{.hashes = others.hashes};
  for (const Definition& definition : definitions) {
    check_definition(definition);
    catalog.workloads.push_back(definition.adopted ? adopted_kind(definition)
                                                   : defined_kind(definition, flags));
    catalog.cases.push_back({definition.name, default_case(definition)});
  }
  catalog.workloads.insert(catalog.workloads.end(), others.workloads.begin(), others.workloads.end());
  for (BuiltInCase& one : others.cases) {
    if (!definitions.empty()) one.use = BuiltInCase::Use::by_name;
    catalog.cases.push_back(std::move(one));
  }
  return catalog;
}

}  // namespace lockstep::adopt
