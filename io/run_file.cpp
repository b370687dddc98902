#include <array>

#include <fmt/core.h>

#include <lockstep/core/error.hpp>
#include <lockstep/core/resources.hpp>
#include <lockstep/io/run_file.hpp>

namespace lockstep {

RunFile::RunFile(const RunRequest& request, const std::string& resolved_case, bool extend)
    : lock_(request.out, FileLock::IfHeld::refuse), staged_(request.out) {
  if (extend) staged_.copy_from(request.out);
  data_.emplace(staged_.path(), extend ? Hdf5File::Mode::update : Hdf5File::Mode::create);
  data_->set_attribute("format_version", run_file_format);
  data_->set_attribute("case", resolved_case);
  data_->set_attribute("strategy", request.strategy);
  data_->set_attribute("device", request.device);
  data_->set_attribute("version", build_info().version);
}

void RunFile::stamp(std::int64_t steps_done, const std::string& state_hash, Status status) {
  data_->set_attribute("status",
                       std::array{"unfinished", "finished", "failed"}.at(static_cast<std::size_t>(status)));
  data_->set_attribute("steps_done", steps_done);
  data_->set_attribute("state_hash", state_hash);
}

void RunFile::checkpoint(std::int64_t steps_done, const std::string& state_hash) {
  stamp(steps_done, state_hash, Status::unfinished);
  data_->flush();
  const StagedFile copy(staged_.destination(), ".checkpoint");
  copy.copy_from(staged_.path());
  copy.commit();
}

void RunFile::finish(std::int64_t steps_done, const std::string& state_hash, Status status) {
  stamp(steps_done, state_hash, status);
  data_->close();
  staged_.commit();
}

void require_run_file(const Hdf5File& file, const std::filesystem::path& path) {
  if (!file.has_attribute("format_version")) {
    throw InputError(path.string() + " is not a Lockstep run file: it has no format_version");
  }
  const std::int64_t format = file.whole_attribute("format_version");
  if (format < 1 || format > run_file_format) {
    throw InputError(fmt::format("{} has format_version {}; this release reads up to {}", path.string(),
                                 format, run_file_format));
  }
}

bool is_finished_run(const std::filesystem::path& path, const std::string& resolved_case) {
  try {
    const Hdf5File file(path, Hdf5File::Mode::read);
    require_run_file(file, path);
    return file.text_attribute("status") == "finished" && file.text_attribute("case") == resolved_case;
  } catch (const InputError&) {
    return false;
  }
}

void require_same_case(const CaseFile& stored, const CaseFile& wanted,
                       const std::set<std::string>& free_keys) {
  const auto value = [](const CaseFile& file, const std::string& key) {
    const auto found = file.entries().find(key);
    return found == file.entries().end() ? "absent" : found->second.text;
  };
  for (const CaseFile* file : {&wanted, &stored}) {
    for (const auto& [key, entry] : file->entries()) {
      if (free_keys.contains(key) || value(stored, key) == value(wanted, key)) continue;
      throw InputError(fmt::format("cannot resume {}: {} is {} there and {} here", stored.origin(), key,
                                   value(stored, key), value(wanted, key)));
    }
  }
}

}  // namespace lockstep
