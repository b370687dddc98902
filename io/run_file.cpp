#include <array>

#include <fmt/format.h>

#include <lockstep/core/error.hpp>
#include <lockstep/core/support/build_info.hpp>
#include <lockstep/io/run_file.hpp>

namespace lockstep {

bool must_resume(const std::filesystem::path& path, IfExists if_exists) {
  if (if_exists == IfExists::replace || !std::filesystem::exists(path)) return false;
  if (if_exists == IfExists::resume) return true;
  throw InputError(path.string() + " exists; --resume continues from it, and --force replaces it");
}

RunFile::RunFile(const std::filesystem::path& path, IfExists if_exists)
    : lock_(path, FileLock::IfHeld::refuse), resumes_(must_resume(path, if_exists)), staged_(path) {}

Hdf5File& RunFile::open(const Origin& origin) {
  if (resumes_) staged_.copy_from(staged_.destination());
  data_.emplace(staged_.path(), resumes_ ? Hdf5File::Mode::update : Hdf5File::Mode::create);
  data_->set_attribute("format_version", run_file_format);
  data_->set_attribute("case", origin.resolved_case);
  data_->set_attribute("strategy", origin.strategy);
  data_->set_attribute("device", origin.device);
  data_->set_attribute("version", build_info().version);
  return *data_;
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

}  // namespace lockstep
