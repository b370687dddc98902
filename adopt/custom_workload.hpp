// What the workloads of a `Definition` and of an `Adopted` program share.
#pragma once

#include <lockstep/adopt/run.hpp>
#include <lockstep/adopt/workload.hpp>
#include <lockstep/core/workload.hpp>

namespace lockstep::adopt {

class CustomWorkload : public Workload {
 public:
  CustomWorkload(const Definition& definition, const CaseFile& file, FloatFlags flags);

  [[nodiscard]] Description describe() const final;
  [[nodiscard]] std::optional<std::string> refusal(const Target& target) const final;
  [[nodiscard]] std::vector<AccuracyCheck> accuracy_checks() const final;
  [[nodiscard]] std::string summarize(const Checkpoint& last) const final;

 protected:
  /// Of the same case.
  explicit CustomWorkload(const CustomWorkload* other)
      : definition_(other->definition_),
        settings_(other->settings_),
        flags_(other->flags_),
        schedule_(other->schedule_) {}

  const Definition definition_;
  const Settings settings_;

 private:
  /// A solver called "output" has that table for its own parameters.
  [[nodiscard]] bool has_output_table() const { return definition_.name != "output"; }
  [[nodiscard]] std::string size() const;
  [[nodiscard]] std::optional<std::string> not_portable() const;

  FloatFlags flags_;
  OutputSchedule schedule_;
};

/// Each makes the workloads of all the cases of one solver, which may share its memory.
WorkloadKind defined_kind(const Definition& definition, FloatFlags flags);
WorkloadKind adopted_kind(const Definition& definition);

}  // namespace lockstep::adopt
