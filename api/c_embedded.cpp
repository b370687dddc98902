// `Embedded` in the C interface. No exception leaves these functions.
#include <lockstep/api/c_program.hpp>
#include <lockstep/api/embedded.hpp>

// NOLINTNEXTLINE(readability-identifier-naming): it is a name of C
struct lockstep_embedded : lockstep::Embedded {
  using Embedded::Embedded;
};

namespace lockstep {
namespace {

thread_local std::string latest_text;

template <class Result, class Work>
Result or_else(Result after_failure, Work work) {
  try {
    return work();
  } catch (const std::exception& error) {
    latest_text = error.what();
  } catch (...) {
    latest_text = "the step threw something that is not a std::exception";
  }
  return after_failure;
}

template <class Handle>
Handle& required(Handle* embedded) {
  if (embedded == nullptr) throw InputError("the lockstep_embedded is null");
  return *embedded;
}

lockstep_embedded* embed(const lockstep_program* given, const char* strategy, bool per_thread) {
  return or_else<lockstep_embedded*>(nullptr, [&] {
    const lockstep_program program = whole_program(given);
    if (program.capture != nullptr)
      throw InputError("a program that makes its own captures cannot be embedded");
    Adopted adopted = adopted_of(program, per_thread);
    adopted.step = [step = program.step, user = program.user](CUstream_st* stream) { step(user, stream); };
    EmbeddedOptions options;
    if (strategy != nullptr) options.strategy = strategy;
    if (program.print != nullptr) {
      options.note = [print = program.print, user = program.user](const std::string& note) {
        const std::string line = "lockstep: " + note + "\n";
        print(user, 1, line.data(), line.size());
      };
    }
    return new lockstep_embedded(adopted, options);
  });
}

}  // namespace
}  // namespace lockstep

using lockstep::or_else, lockstep::required;

lockstep_embedded* lockstep_embed(const lockstep_program* program, const char* strategy) {
  return lockstep::embed(program, strategy, false);
}

lockstep_embedded* lockstep_embed_per_thread(const lockstep_program* program, const char* strategy) {
  return lockstep::embed(program, strategy, true);
}

int lockstep_warm_up(lockstep_embedded* embedded) {
  return or_else(-1, [&] { return required(embedded).warm_up(), 0; });
}

int64_t lockstep_enqueue(lockstep_embedded* embedded, void* stream, int64_t steps) {
  return or_else<int64_t>(
      -1, [&] { return required(embedded).enqueue(static_cast<CUstream_st*>(stream), steps); });
}

int lockstep_stopped(const lockstep_embedded* embedded) {
  return or_else(-1, [&] { return required(embedded).stopped() ? 1 : 0; });
}

const char* lockstep_strategy(const lockstep_embedded* embedded) {
  return or_else<const char*>(
      nullptr, [&] { return (lockstep::latest_text = required(embedded).strategy()).c_str(); });
}

const char* lockstep_error() { return lockstep::latest_text.c_str(); }

void lockstep_free(lockstep_embedded* embedded) { delete embedded; }
