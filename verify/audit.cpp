#include <algorithm>
#include <map>

#include <fmt/format.h>

#include <lockstep/core/error.hpp>
#include <lockstep/core/forwarding_strategy.hpp>
#include <lockstep/core/support/text.hpp>
#include <lockstep/verify/audit.hpp>

namespace lockstep {
namespace {

class RangeGuard final : public ForwardingStrategy {
 public:
  using ForwardingStrategy::ForwardingStrategy;

  void queue(const Plan& plan) override {
    const Segment all = merge({&plan, 1});
    for (const Op& op : all.ops()) {
      for (const auto* ranges : {&op.reads, &op.writes}) {
        for (const Range& range : *ranges) {
          if (!contents_.contains(range.buffer)) watch(range.buffer);
        }
      }
    }
    for (const Op& op : all.ops()) {
      ForwardingStrategy::queue({Segment(op.name, {op})});
      for (auto& [buffer, before] : contents_) check(op, buffer, before);
      ++operations;
    }
  }

  void write(std::span<const std::byte> from, const Range& to) override {
    ForwardingStrategy::write(from, to);
    watch(to.buffer);
  }

  std::int64_t operations = 0;

 private:
  using Bytes = std::vector<std::byte>;

  Bytes whole(const std::shared_ptr<Buffer>& buffer) { return read<std::byte>({buffer, 0, buffer->bytes()}); }
  void watch(const std::shared_ptr<Buffer>& buffer) { contents_[buffer] = whole(buffer); }

  void check(const Op& op, const std::shared_ptr<Buffer>& buffer, Bytes& before) {
    const Bytes after = whole(buffer);
    const auto here = [&](const Range& range) { return range.overlaps({buffer, 0, buffer->bytes()}); };
    for (const Range& range : op.writes) {
      if (!here(range)) continue;
      const std::ptrdiff_t first = std::max<std::ptrdiff_t>(range.data() - buffer->data(), 0);
      const std::ptrdiff_t end = std::min(range.data() + range.bytes - buffer->data(), std::ssize(after));
      std::copy(after.begin() + first, after.begin() + end, before.begin() + first);
    }
    const auto fail = [&](const std::string& where) {
      const char* role = std::any_of(op.writes.begin(), op.writes.end(), here)
                             ? "outside the ranges that it writes"
                         : std::any_of(op.reads.begin(), op.reads.end(), here) ? "which it only reads"
                                                                               : "which it does not name";
      throw CheckError(fmt::format("operation '{}' wrote {} a buffer of {} bytes, {}", op.name, where,
                                   buffer->bytes(), role));
    };
    if (before != after)
      fail(fmt::format("byte {} of",
                       std::mismatch(before.begin(), before.end(), after.begin()).first - before.begin()));
    if (!buffer->margins_intact()) fail("beyond an end of");
  }

  std::map<std::shared_ptr<Buffer>, Bytes> contents_;
};

}  // namespace

Check audit_ranges(const NamedCase& subject, const StrategyKind& kind) {
  const auto result = [&](Check::Status status, const char* verdict, const std::string& detail) {
    return Check{subject.label(), Check::Kind::audit, "ranges under " + kind.name, status, verdict, detail};
  };
  try {
    RangeGuard guard(kind.make());
    subject.workload->start(guard)->advance(2);
    return result(Check::Status::passed, "passed", counted(guard.operations, "operation"));
  } catch (const NotSupported& reason) {
    return result(Check::Status::skipped, "skipped", reason.what());
  } catch (const CheckError& error) {
    return result(Check::Status::failed, "STRAY WRITE", error.what());
  }
}

Check audit_adopted_step(const NamedCase& subject, const StepSurvey& survey) {
  const auto result = [&](Check::Status status, const char* verdict, const std::string& detail) {
    return Check{subject.label(), Check::Kind::audit, "captures", status, verdict, detail};
  };
  if (survey.not_repeatable) return result(Check::Status::failed, "NOT REPEATABLE", *survey.not_repeatable);
  if (survey.not_captured) return result(Check::Status::skipped, "skipped", *survey.not_captured);
  if (survey.variation && !survey.declares_variation) {
    return result(
        Check::Status::failed, "VARIES",
        *survey.variation + ". A graph would freeze that: set .varies, or keep the value on the device");
  }
  return result(Check::Status::passed, "passed", survey.summary);
}

}  // namespace lockstep
