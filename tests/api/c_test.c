/* The C interface, from C. With the argument "gpu" it runs steps; without it, only what needs no GPU. */
#pragma GCC diagnostic push
/* CUDA's header is not C99, and under conda it is no system header. */
#pragma GCC diagnostic ignored "-Wpedantic"
#include <cuda_runtime_api.h>
#pragma GCC diagnostic pop
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <lockstep/api/c.h>

#define REQUIRE(condition) require(condition, #condition, __LINE__)

enum { count = 7 };

static char printed[1 << 16];
static unsigned char* bytes; /* the state, then as much scratch, then the value for the next step */
static int done, last_step;
static cudaGraph_t graph;

static void require(int holds, const char* condition, int line) {
  if (holds) return;
  fprintf(stderr, "%s\nline %d: %s\n", printed, line, condition);
  exit(1);
}

static void print(void* user, int is_error, const char* text, size_t length) {
  const size_t room = sizeof printed - strlen(printed) - 1;
  strncat(printed, text, length < room ? length : room);
}

static void copy(size_t to, size_t from, size_t size, void* stream) {
  REQUIRE(cudaMemcpyAsync(bytes + to, bytes + from, size, cudaMemcpyDeviceToDevice, stream) == cudaSuccess);
}

static void shift_in(size_t from, void* stream) {
  copy(count, 0, count, stream);
  copy(0, count + 1, count - 1, stream);
  copy(count - 1, from, 1, stream);
}

static void rotate(void* user, void* stream) {
  shift_in(count, stream);
  if (++done == last_step) lockstep_stop("the step has had enough");
}

static void draw(void* user, void* stream, int64_t ticket) {
  REQUIRE(ticket == 5 && cudaMemsetAsync(bytes + 2 * count, ++done % 251, 1, stream) == cudaSuccess);
}

static void shift_in_a_draw(void* user, void* stream) {
  draw(user, stream, 5);
  shift_in(2 * count, stream);
}

static void* capture(void* user, void* stream, int64_t* ticket) {
  if (graph != NULL) cudaGraphDestroy(graph);
  REQUIRE(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal) == cudaSuccess);
  shift_in(2 * count, stream);
  REQUIRE(cudaStreamEndCapture(stream, &graph) == cudaSuccess);
  *ticket = 5;
  return graph;
}

static void forget_to_draw(void* user, void* stream, int64_t ticket) {}
static void reset(void* user) { done = 0; }
static void fail(void* user, void* stream) { lockstep_fail("PLANTED", "as the test has asked"); }

static int status_of(int word_count, const char* const* words, const struct lockstep_program* program) {
  printed[0] = '\0';
  done = 0;
  return lockstep_main(word_count, words, program);
}

static int gives(int status, const char* text, const char* command, const struct lockstep_program* program) {
  const char* words[] = {"c_test", command};
  return status_of(2, words, program) == status && strstr(printed, text) != NULL;
}

static int runs(const char* strategy, const struct lockstep_program* program) {
  const char* words[] = {"c_test", "run", "letters", "--strategy", strategy, "--out", "c_test.h5", "--force"};
  return status_of(8, words, program) == 0 && remove("c_test.h5") == 0;
}

static void without_a_gpu(struct lockstep_program program, struct lockstep_array* array) {
  REQUIRE(gives(0, "letters", "list", &program));
  REQUIRE(gives(2, "not expected", "no-such-command", &program));
  REQUIRE(lockstep_main(0, NULL, &program) == 2 && gives(2, "", "list", NULL));
  program.period = 8;
  REQUIRE(gives(0, "letters", "list", &program));
  program.period = -1;
  REQUIRE(gives(2, "needs a period above 0", "list", &program));
  program.size = offsetof(struct lockstep_program, period); /* as in release 0.1.0 */
  REQUIRE(gives(0, "letters", "list", &program));
  array->count = -1;
  REQUIRE(gives(2, "'x' cannot have -1 elements", "list", &program));
  REQUIRE(lockstep_embed(&program, NULL) == NULL && strstr(lockstep_error(), "-1 elements") != NULL);
  REQUIRE(lockstep_enqueue(NULL, NULL, 1) == -1);
  program.step = NULL;
  REQUIRE(gives(2, "needs a name and a step", "list", &program));
  program.name = NULL;
  REQUIRE(gives(0, "graph-step", "list", &program));
  --program.size;
  REQUIRE(gives(2, "", "list", &program));
  REQUIRE(lockstep_why_no_gpu(1000) != NULL && lockstep_take_capture(NULL) == NULL);
}

static int has_first_values(void) {
  char state[count + 1] = "";
  return cudaMemcpy(state, bytes, count, cudaMemcpyDeviceToHost) == cudaSuccess &&
         strcmp(state, "abcdefg") == 0;
}

static void replays_with_a_period(struct lockstep_program program) {
  program.reset = reset;
  program.steps = 12000; /* more than run captures of a step with a period */
  REQUIRE(runs("auto", &program) && strstr(printed, "without a period, your own loop runs") != NULL);
  program.period = 1;
  REQUIRE(runs("auto", &program) && strstr(printed, "without a period") == NULL);
  REQUIRE(runs("graph-step", &program) && strstr(printed, "as promised for the rest") != NULL);
}

/* 707 rotations bring the first values back. */
static void embedded(struct lockstep_program program) {
  for (program.period = 0; program.period < 2; ++program.period) {
    struct lockstep_embedded* fast = lockstep_embed(&program, "graph-batch");
    done = 0;
    REQUIRE(fast != NULL && lockstep_warm_up(fast) == 0 && done == 0);
    REQUIRE(lockstep_enqueue(fast, NULL, 706) == 706 && !has_first_values());
    REQUIRE(lockstep_enqueue(fast, NULL, 1) == 1 && has_first_values() && lockstep_stopped(fast) == 0);
    REQUIRE(strcmp(lockstep_strategy(fast), "graph-batch") == 0 && (program.period == 0) == (done == 707));
    lockstep_free(fast);
  }
  program.stop = (struct lockstep_stop_condition){bytes, 1, LOCKSTEP_WHEN_CLEAR, 0};
  struct lockstep_embedded* stopping = lockstep_embed(&program, NULL);
  REQUIRE(cudaMemset(bytes + count - 1, 0, 1) == cudaSuccess);
  REQUIRE(lockstep_enqueue(stopping, NULL, 99) == count - 1 && lockstep_stopped(stopping) == 1);
  lockstep_free(stopping);
  REQUIRE(cudaMemcpy(bytes, "abcdefg", count, cudaMemcpyHostToDevice) == cudaSuccess);
}

static void on_a_gpu(struct lockstep_program program, struct lockstep_array* array) {
  REQUIRE(cudaMalloc((void**)&bytes, 2 * count + 1) == cudaSuccess);
  REQUIRE(cudaMemcpy(bytes, "abcdefg", count, cudaMemcpyHostToDevice) == cudaSuccess);
  array->data = bytes;
  REQUIRE(gives(0, "identical", "verify", &program));
  replays_with_a_period(program);
  embedded(program);
  last_step = 5;
  REQUIRE(gives(LOCKSTEP_STOPPED, "the step has had enough", "verify", &program) && has_first_values());
  program.step = fail;
  REQUIRE(gives(1, "PLANTED", "verify", &program));

  program.step = shift_in_a_draw;
  program.reset = reset;
  REQUIRE(gives(1, "VARIES", "verify", &program));
  program.varies = 1;
  REQUIRE(gives(0, "identical", "verify", &program));

  program.varies = 0;
  program.capture = capture;
  REQUIRE(gives(2, "no before_replay", "verify", &program));
  program.before_replay = forget_to_draw;
  REQUIRE(gives(1, "DIFFERS", "verify", &program));
  program.before_replay = draw;
  REQUIRE(gives(0, "identical", "verify", &program));
  REQUIRE(has_first_values());
}

int main(int argc, char** argv) {
  struct lockstep_array array = {.name = "x", .count = count, .kind = LOCKSTEP_UINT, .element_bytes = 1};
  const struct lockstep_program program = {.size = sizeof program,
                                           .name = "letters",
                                           .state = &array,
                                           .state_count = 1,
                                           .step = rotate,
                                           .print = print,
                                           .steps = 50};
  (argc > 1 && strcmp(argv[1], "gpu") == 0 ? on_a_gpu : without_a_gpu)(program, &array);
  return 0;
}
