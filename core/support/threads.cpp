#include <algorithm>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <set>

#include <lockstep/core/support/threads.hpp>

namespace lockstep {
namespace {

using Tasks = std::set<std::filesystem::path>;

std::mutex tasks_mutex;
Tasks excused_tasks;

Tasks current_tasks() {
  std::error_code ignored;
  return {std::filesystem::directory_iterator("/proc/self/task", ignored), {}};
}

}  // namespace

bool has_other_threads() {
  const std::scoped_lock lock(tasks_mutex);
  return std::ranges::count_if(current_tasks(), [](const std::filesystem::path& task) {
           std::string name;
           std::ifstream(task / "comm") >> name;
           return !excused_tasks.contains(task) && !name.starts_with("cuda-") && !name.starts_with("cuda0");
         }) != 1;
}

void not_the_programs(const std::function<void()>& work) {
  const Tasks before = current_tasks();
  work();
  const std::scoped_lock lock(tasks_mutex);
  std::ranges::set_difference(current_tasks(), before, std::inserter(excused_tasks, excused_tasks.end()));
}

}  // namespace lockstep
