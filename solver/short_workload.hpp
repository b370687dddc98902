#pragma once

#include <lockstep/core/ranks/ranks.hpp>
#include <lockstep/core/workload.hpp>

namespace lockstep {

/// A workload whose runs take moments. Its run file holds the last state, and there is nothing to resume.
class ShortWorkload : public Workload {
 public:
  /// By default it has only the fine grain.
  [[nodiscard]] std::optional<std::string> refusal(const Target& target) const override;

  void check_resumable(const std::filesystem::path& file) const final;
  [[nodiscard]] bool is_finished(const std::filesystem::path& file) const final;
  std::string run_to_file(Strategy& strategy, const RunRequest& request) const final;

 protected:
  /// Those that share its state.
  [[nodiscard]] virtual const Ranks& ranks() const { return Ranks::alone(); }
  /// The case as TOML, with every default written out.
  [[nodiscard]] virtual std::string resolved_case() const = 0;
  [[nodiscard]] virtual std::string dataset_of(const Field& /*field*/) const { return "/state"; }
  /// What to say of a finished run, beside its hash. It throws `CheckError` for one that failed.
  [[nodiscard]] virtual std::string summary(Run& run) const;

  /// Throws `EnvironmentError` if `bytes` at the target's place, and as many on the host, are not free.
  /// `setting` is the key and value that ask for them.
  static void require_bytes(const Target& target, double bytes, const std::string& setting);
};

}  // namespace lockstep
