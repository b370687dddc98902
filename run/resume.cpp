#include <algorithm>

#include <fmt/format.h>

#include <lockstep/core/error.hpp>
#include <lockstep/io/case_file.hpp>
#include <lockstep/io/run_file.hpp>
#include <lockstep/io/run_layout.hpp>
#include <lockstep/run/resume.hpp>

namespace lockstep {
namespace {

/// Names the first key that differs, of those that are not `free_keys`.
void require_same_case(const CaseFile& stored, const CaseFile& wanted,
                       const std::vector<std::string>& free_keys) {
  const auto value = [](const CaseFile& file, const std::string& key) {
    const auto found = file.entries().find(key);
    return found == file.entries().end() ? "absent" : found->second.text;
  };
  const auto require_same = [&](const std::string& key) {
    if (value(stored, key) == value(wanted, key)) return;
    throw InputError(fmt::format("cannot resume {}: {} is {} there and {} here", stored.origin(), key,
                                 value(stored, key), value(wanted, key)));
  };
  require_same("workload");
  for (const CaseFile* file : {&wanted, &stored}) {
    for (const auto& [key, entry] : file->entries()) {
      if (!std::holds_alternative<CaseFile::TableMark>(entry.value) &&
          std::find(free_keys.begin(), free_keys.end(), key) == free_keys.end())
        require_same(key);
    }
  }
}

}  // namespace

void check_resumable(const Workload& workload, const std::filesystem::path& path) {
  const Description description = workload.describe();
  const Hdf5File stored(path, Hdf5File::Mode::read);
  require_run_file(stored, path);
  std::vector<std::string> free_keys = description.free_keys;
  free_keys.push_back(description.steps_key);

  require_same_case(CaseFile(stored.text_attribute("case"), path.string()),
                    CaseFile(description.resolved_case, "this case"), free_keys);
  if (const auto reason = run_layout_of(workload)->resume_refusal(stored))
    throw InputError(fmt::format("cannot resume {}: {}", path.string(), *reason));
  if (const std::int64_t done = stored.whole_attribute("steps_done"); done > description.steps)
    throw InputError(fmt::format("{} = {} must be at least the {} that {} has done", description.steps_key,
                                 description.steps, done, path.string()));
}

bool is_finished(const Workload& workload, const std::filesystem::path& path) {
  try {
    const Hdf5File stored(path, Hdf5File::Mode::read);
    require_run_file(stored, path);
    return stored.text_attribute("status") == "finished" &&
           stored.text_attribute("case") == workload.describe().resolved_case &&
           !run_layout_of(workload)->resume_refusal(stored);
  } catch (const InputError&) {
    return false;
  }
}

}  // namespace lockstep
