/* Adoption from C, and from any language that can call C. Link lockstep::c. See docs/python.md. */
#ifndef LOCKSTEP_API_C_H
#define LOCKSTEP_API_C_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* The codes are those of DLPack. An element of any other kind is compared and reported byte by byte. */
enum lockstep_kind {
  LOCKSTEP_INT = 0,
  LOCKSTEP_UINT = 1,
  LOCKSTEP_FLOAT = 2,
  LOCKSTEP_OPAQUE = 3,
  LOCKSTEP_BFLOAT = 4,
  LOCKSTEP_COMPLEX = 5,
  LOCKSTEP_BOOL = 6
};

/* Contiguous device memory that carries over from step to step. It holds the initial values. */
struct lockstep_array {
  const char* name;
  void* data;
  int64_t count;
  int32_t kind;          /* a lockstep_kind */
  int32_t element_bytes; /* 8 for a double, and for a complex number of two floats */
  void* stream;          /* a cudaStream_t on which the values may still be being written, or NULL */
};

struct lockstep_tolerance {
  double relative;
  double absolute;
};

/* As stop_when_set, stop_when_clear and stop_when_below. */
enum lockstep_when { LOCKSTEP_WHEN_SET = 0, LOCKSTEP_WHEN_CLEAR = 1, LOCKSTEP_WHEN_BELOW = 2 };

struct lockstep_stop_condition {
  void* value;   /* on the device; NULL for no condition */
  int32_t bytes; /* of an integer, or of a float or a double */
  int32_t when;  /* a lockstep_when */
  double limit;
};

/* Only `size`, `name`, `step` and the state are needed; leave the rest zero. Without a name and a step, there
   are only the commands that read files or start other programs.

   Each callback is called on the thread of lockstep_main, and is given `user`. A stream is a cudaStream_t. */
struct lockstep_program {
  size_t size; /* sizeof(struct lockstep_program) */
  void* user;
  const char* name;
  const struct lockstep_array* state;
  size_t state_count;

  /* Queues one step. */
  void (*step)(void* user, void* stream);
  /* Puts the host variables back to step 0. */
  void (*reset)(void* user);
  /* For a framework that must make its own captures: captures one step, and returns the cudaGraph_t. Lockstep
     copies the graph at once, but uses the memory that it points to until lockstep_main returns. */
  void* (*capture)(void* user, void* stream, int64_t* ticket);
  /* If `capture` has set a ticket other than 0, this is called with it before each replay of that graph. */
  void (*before_replay)(void* user, void* stream, int64_t ticket);
  /* Writes the line of the user's source that is running, for a message. It is called inside a CUDA call, and
     must make none. */
  void (*where)(void* user, char* text, size_t capacity);
  /* Takes the place of the standard output and error. */
  void (*print)(void* user, int is_error, const char* text, size_t length);

  /* As in lockstep::Adopted. */
  int64_t steps;
  int64_t verify_steps;
  double relative_tolerance;
  double absolute_tolerance;
  int32_t varies;
  int32_t allow_not_finite;

  /* For a script: its interpreter and the other words that start it again, then NULL. */
  const char* const* relaunch;
  const char* commit; /* of the program, for the results */

  int64_t period; /* as in lockstep::Adopted */
  struct lockstep_stop_condition stop;
  /* NULL, or one for each array of the state. One that is not all zero outranks the program's. */
  const struct lockstep_tolerance* tolerances;
};

enum { LOCKSTEP_STOPPED = 4 };

/* Runs one command line, and returns its exit status, or LOCKSTEP_STOPPED. It leaves the state as it found
   it. One command can run at a time. */
int lockstep_main(int argc, const char* const* argv, const struct lockstep_program* program);

/* A callback reports trouble with one of these, and then returns. The first ends the command with
   LOCKSTEP_STOPPED. The second fails a check, whose verdict is a word or two. */
void lockstep_stop(const char* reason);
void lockstep_fail(const char* verdict, const char* detail);

/* For `capture`, if the framework cannot recover from a broken capture, as PyTorch cannot. Call it just
   before the framework ends its capture. It ends that one itself, and begins an empty one for the framework
   to end. It returns the graph for `capture` to return, or NULL if it was broken, which Lockstep then
   explains. */
void* lockstep_take_capture(void* stream);

/* lockstep::Embedded. See docs/embedded.md. It copies the program, and passes its notes to `print`.
   `strategy` may be NULL, for "auto". After a failure these return NULL or -1, and lockstep_error says why.
 */
struct lockstep_embedded* lockstep_embed(const struct lockstep_program* program, const char* strategy);
int lockstep_warm_up(struct lockstep_embedded* embedded);
/* Returns the number of steps that it has queued. */
int64_t lockstep_enqueue(struct lockstep_embedded* embedded, void* stream, int64_t steps);
int lockstep_stopped(const struct lockstep_embedded* embedded);
/* These texts last until the thread's next call. */
const char* lockstep_strategy(const struct lockstep_embedded* embedded);
const char* lockstep_error(void);
void lockstep_free(struct lockstep_embedded* embedded);

/* Under --default-stream per-thread, the step is given that stream. */
int lockstep_main_per_thread(int argc, const char* const* argv, const struct lockstep_program* program);
struct lockstep_embedded* lockstep_embed_per_thread(const struct lockstep_program* program,
                                                    const char* strategy);
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
#define lockstep_main lockstep_main_per_thread   /* NOLINT(readability-identifier-naming) */
#define lockstep_embed lockstep_embed_per_thread /* NOLINT(readability-identifier-naming) */
#endif

/* NULL if this GPU can be used. The text lasts until the thread's next call. */
const char* lockstep_why_no_gpu(int device);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
