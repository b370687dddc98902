#include <lockstep/cli/built_in/program.hpp>
#include <lockstep/core/support/embed.hpp>

#ifdef LOCKSTEP_RECORDER
LOCKSTEP_EMBED(embedded_recorder, LOCKSTEP_RECORDER)
#else
static std::string_view embedded_recorder() { return {}; }
#endif

std::string_view lockstep::cli::recorder_library() { return embedded_recorder(); }
