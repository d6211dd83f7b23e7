// The C interface, as a C program uses it. It runs in an empty folder, and under LeakSanitizer.
#include <onnxtrim_executor.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(condition) expect(condition, #condition, __LINE__)

static void expect(int holds, const char* condition, int line) {
  if (holds) return;
  fprintf(stderr, "line %d: %s\n", line, condition);
  _Exit(1);
}

static int holds_bytes(const onnxtrim_buffer* buffer, const void* part, size_t size) {
  for (size_t at = 0; at + size <= onnxtrim_buffer_size(buffer); ++at) {
    if (memcmp(onnxtrim_buffer_data(buffer) + at, part, size) == 0) return 1;
  }
  return 0;
}

static int holds(const onnxtrim_buffer* buffer, const char* part) { return holds_bytes(buffer, part, strlen(part)); }

static int exists(const char* path) {
  FILE* file = fopen(path, "r");
  return file != NULL && fclose(file) == 0;
}

static onnxtrim_model in_memory(const onnxtrim_buffer* buffer) {
  return (onnxtrim_model){.bytes = onnxtrim_buffer_data(buffer), .size = onnxtrim_buffer_size(buffer)};
}

// What one test works with. Each call's results replace the last one's.
typedef struct {
  onnxtrim_model model;
  onnxtrim_options* options;
  onnxtrim_buffer *result, *text, *error;
  onnxtrim_report* report;
} Test;

static onnxtrim_buffer** fresh(onnxtrim_buffer** buffer) {
  onnxtrim_buffer_free(*buffer);
  return buffer;
}

static onnxtrim_status set(Test* test, const char* flag, const char* value) {
  return onnxtrim_options_set(test->options, flag, &value, value != NULL, fresh(&test->error));
}

static onnxtrim_status simplify(Test* test) {
  onnxtrim_report_free(test->report);
  return onnxtrim_simplify(&test->model, test->options, fresh(&test->result), &test->report, fresh(&test->error));
}

static onnxtrim_status simplify_to(Test* test, const char* path) {
  return onnxtrim_simplify_to_file(&test->model, path, test->options, NULL, fresh(&test->error));
}

static int report_holds(Test* test, onnxtrim_format format, const char* part) {
  return onnxtrim_report_format(test->report, format, fresh(&test->text), NULL) == ONNXTRIM_OK &&
         holds(test->text, part);
}

static void simplifies_bytes_and_files(Test* test) {
  EXPECT(simplify(test) == ONNXTRIM_OK && test->error == NULL);
  EXPECT(holds(test->result, "Relu") && !holds(test->result, "Identity"));
  test->model = in_memory(test->result);
  EXPECT(set(test, "--save-as-external-data", NULL) == ONNXTRIM_OK && simplify_to(test, "small.onnx") == ONNXTRIM_OK);

  const onnxtrim_model file = {.path = "small.onnx"};
  EXPECT(onnxtrim_simplify(&file, NULL, &test->text, NULL, NULL) == ONNXTRIM_OK);
  EXPECT(holds_bytes(test->text, test->model.bytes, test->model.size));
}

static void finds_the_data_of_bytes(Test* test) {
  test->model.path = "large.onnxtxt";
  EXPECT(set(test, "--save-as-external-data", NULL) == ONNXTRIM_OK && simplify_to(test, "large.onnx") == ONNXTRIM_OK);
  char bytes[1000];
  FILE* file = fopen("large.onnx", "rb");
  onnxtrim_model model = {.bytes = bytes, .size = fread(bytes, 1, sizeof bytes, file)};
  fclose(file);
  EXPECT(onnxtrim_simplify(&model, NULL, &test->result, NULL, NULL) != ONNXTRIM_OK);
  model.data_folder = ".";
  EXPECT(onnxtrim_simplify(&model, NULL, &test->result, NULL, NULL) == ONNXTRIM_OK);
  EXPECT(onnxtrim_buffer_size(test->result) > 4000);
}

static void reports_in_every_format(Test* test) {
  EXPECT(set(test, "--graph-diff", NULL) == ONNXTRIM_OK && set(test, "--annotate", NULL) == ONNXTRIM_OK);
  EXPECT(set(test, "--profile", "trace.json") == ONNXTRIM_OK && set(test, "--report", "page.html") == ONNXTRIM_OK);
  EXPECT(simplify(test) == ONNXTRIM_OK && holds(test->result, ".macs") && exists("trace.json") && exists("page.html"));
  EXPECT(report_holds(test, ONNXTRIM_TEXT, "- Identity") && holds(test->text, "InferShapes"));
  EXPECT(report_holds(test, ONNXTRIM_JSON, "\"drop_identity\": 1"));
  EXPECT(report_holds(test, ONNXTRIM_TABLE, "Simplified Model") && !holds(test->text, "InferShapes"));
  EXPECT(report_holds(test, ONNXTRIM_HTML, "</html>"));
  EXPECT(onnxtrim_report_verdict(test->report) == ONNXTRIM_NOT_CHECKED);
}

static void looks_at_models(Test* test) {
  EXPECT(simplify(test) == ONNXTRIM_OK);
  const onnxtrim_model small = in_memory(test->result);
  EXPECT(onnxtrim_diff(&test->model, &small, NULL, ONNXTRIM_JSON, fresh(&test->text), NULL) == ONNXTRIM_OK);
  EXPECT(holds(test->text, "\"op_type\": \"Identity\""));
  EXPECT(onnxtrim_table(&test->model, &small, NULL, fresh(&test->text), NULL) == ONNXTRIM_OK &&
         holds(test->text, "-100% *"));
  EXPECT(set(test, "--set-dim", "batch=7") == ONNXTRIM_OK);
  EXPECT(onnxtrim_info(&small, test->options, ONNXTRIM_TEXT, fresh(&test->text), NULL) == ONNXTRIM_OK);
  EXPECT(holds(test->text, "float[7, 2, 3]"));
  EXPECT(onnxtrim_info(&small, test->options, ONNXTRIM_HTML, fresh(&test->text), NULL) == ONNXTRIM_OK);
  EXPECT(holds(test->text, "</html>") && holds(test->text, "float[7, 2, 3]"));
  EXPECT(set(test, "--tensors", "*") == ONNXTRIM_OK);
  EXPECT(onnxtrim_info(&small, test->options, ONNXTRIM_TEXT, fresh(&test->text), NULL) == ONNXTRIM_OK);
  EXPECT(holds(test->text, "Tensors:"));
  EXPECT(onnxtrim_list_rules(ONNXTRIM_JSON, fresh(&test->text), NULL) == ONNXTRIM_OK);
  EXPECT(holds(test->text, "\"name\": \"drop_identity\""));
  EXPECT(onnxtrim_list_rules(ONNXTRIM_HTML, fresh(&test->text), NULL) == ONNXTRIM_INVALID_OPTION && test->text == NULL);
}

static void flags_add_up_and_refused_ones_leave_no_trace(Test* test) {
  const char* const refused[][3] = {{"--no-such-flag", NULL, "--no-such-flag"},
                                    {"--value-info", "most", "most"},
                                    {"--set-dim", NULL, "--set-dim"},
                                    {"--set-dim", "", "empty"},
                                    {"--set-dim batch=1", NULL, "not one flag"},
                                    {"--exact", "yes", "no value"},
                                    {"--help", NULL, "no option"},
                                    {"--output", "y", "no option --output "},
                                    {"3", NULL, "not one flag"}};
  const char* const skipped[] = {"--exact", "drop_identity"};
  EXPECT(onnxtrim_options_set(test->options, "--skip-optimization", skipped, 2, NULL) == ONNXTRIM_OK);
  for (size_t index = 0; index < sizeof refused / sizeof *refused; ++index) {
    EXPECT(set(test, refused[index][0], refused[index][1]) == ONNXTRIM_INVALID_OPTION);
    EXPECT(holds(test->error, refused[index][2]));
  }
  EXPECT(set(test, "--skip-optimization", "drop_dropout") == ONNXTRIM_OK);
  EXPECT(set(test, "--enable-fuse-bn", NULL) == ONNXTRIM_OK);
  EXPECT(simplify(test) == ONNXTRIM_OK && holds(test->result, "Identity"));
  EXPECT(report_holds(test, ONNXTRIM_TEXT, "--enable-fuse-bn"));
}

static void errors_have_a_status_and_a_message(Test* test) {
  onnxtrim_options_set_check_runs(test->options, -1);
  EXPECT(simplify(test) == ONNXTRIM_INVALID_OPTION && holds(test->error, "number of runs"));
  onnxtrim_options_set_check_runs(test->options, 0);
  EXPECT(simplify_to(test, NULL) == ONNXTRIM_INVALID_OPTION && holds(test->error, "'output' is null"));
  EXPECT(onnxtrim_simplify(NULL, NULL, &test->result, NULL, NULL) == ONNXTRIM_INVALID_OPTION);
  EXPECT(onnxtrim_simplify(&test->model, NULL, NULL, NULL, NULL) == ONNXTRIM_INVALID_OPTION);
  test->model = (onnxtrim_model){.path = "missing\n.onnx"};
  EXPECT(simplify(test) == ONNXTRIM_IO_ERROR && holds(test->error, "missing") && !holds(test->error, "\n"));
  test->model = (onnxtrim_model){.size = 1};
  EXPECT(simplify(test) == ONNXTRIM_INVALID_OPTION);
  test->model = (onnxtrim_model){.bytes = "GGUF", .size = 4};
  EXPECT(simplify(test) == ONNXTRIM_INVALID_MODEL && holds(test->error, "GGUF"));
  EXPECT(test->result == NULL && test->report == NULL);
}

static void note_stage(void* initials, const char* stage) { strncat(initials, stage, 1); }
static int has_begun_writing(void* initials) { return strchr(initials, 'W') != NULL; }

static void tells_progress_and_cancels(Test* test) {
  char initials[8] = "";
  onnxtrim_options_set_progress(test->options, note_stage, initials);
  onnxtrim_options_set_should_cancel(test->options, has_begun_writing, initials);
  EXPECT(simplify_to(test, "cancelled.onnx") == ONNXTRIM_CANCELLED && !exists("cancelled.onnx"));
  EXPECT(strcmp(initials, "RRW") == 0);
}

// A FunctionProto of one node, from x to y, for an operator of four letters.
#define FUNCTION(op_type) "\012\004mine\042\001x\052\001y\072\014\012\001x\022\001y\042\004" op_type

static void applies_rules(Test* test) {
  const size_t size = strlen(FUNCTION("Relu"));
  EXPECT(onnxtrim_options_add_rule(test->options, "\377", 1, NULL, 0, NULL) == ONNXTRIM_INVALID_OPTION);
  EXPECT(onnxtrim_options_add_rule(test->options, FUNCTION("Relu"), size, FUNCTION("Tanh"), size, NULL) == ONNXTRIM_OK);
  EXPECT(simplify(test) == ONNXTRIM_OK && holds(test->result, "Tanh") && !holds(test->result, "Relu"));
}

static void swap_relu(void* replacement, const void* model, size_t size, onnxtrim_reply* reply) {
  char copy[1000];
  EXPECT(size <= sizeof copy);
  memcpy(copy, model, size);
  for (size_t at = 0; at + 6 <= size; ++at) {
    if (memcmp(copy + at, "\042\004Relu", 6) != 0) continue;
    if (replacement == NULL) {
      onnxtrim_reply_failure(reply, "no Relu here");
    } else {
      memcpy(copy + at + 2, replacement, 4);
      onnxtrim_reply_model(reply, copy, size);
    }
  }
}

static void calls_the_rewriter(Test* test) {
  onnxtrim_options_set_rewriter(test->options, swap_relu, "Tanh");
  EXPECT(simplify(test) == ONNXTRIM_OK && holds(test->result, "\042\004Tanh"));
  onnxtrim_options_set_rewriter(test->options, swap_relu, NULL);
  EXPECT(simplify(test) == ONNXTRIM_CALLBACK_FAILED && holds(test->error, "no Relu here"));
  onnxtrim_options_set_rewriter(test->options, NULL, NULL);
  EXPECT(simplify(test) == ONNXTRIM_OK);
}

// A runtime that answers a model to fold with `folded`, and one to check with its input.
typedef struct {
  DLTensor folded;
  int sessions, is_missing;
  const char* refusal;
} Runtime;

static int is_available(void* runtime) { return !((Runtime*)runtime)->is_missing; }

static void* open_model(void* user_data, const onnxtrim_model* model, onnxtrim_reply* reply) {
  Runtime* runtime = user_data;
  EXPECT(model->path != NULL ? exists(model->path) : model->size > 0);
  if (runtime->refusal != NULL) onnxtrim_reply_failure(reply, runtime->refusal);
  runtime->sessions += runtime->refusal == NULL;
  return runtime;
}

static void run_model(void* runtime, const char* const* names, const DLTensor* inputs, size_t count,
                      onnxtrim_reply* reply) {
  EXPECT(count == 0 || (strcmp(names[0], "x") == 0 && inputs->ndim == 3 && inputs->shape[2] == 3));
  EXPECT(count == 0 || (inputs->dtype.code == kDLFloat && inputs->dtype.bits == 32));
  onnxtrim_reply_output(reply, count > 0 ? inputs : &((Runtime*)runtime)->folded, 1);
}

static void close_model(void* runtime) { --((Runtime*)runtime)->sessions; }

static void folds_and_checks_with_an_executor(Test* test) {
  float stored[] = {0, 1, 2, 3, 4, 5, 6};
  const float expected[] = {5, 3, 1, 6, 4, 2};
  int64_t shape[] = {2, 3}, strides[] = {1, -2};
  Runtime runtime = {.folded = {stored, {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, shape, strides, 5 * sizeof(float)}};
  const onnxtrim_executor executor = {is_available, open_model, run_model, close_model};
  onnxtrim_options_set_executor(test->options, &executor, &runtime);
  onnxtrim_options_set_check_runs(test->options, 2);
  EXPECT(simplify(test) == ONNXTRIM_OK && onnxtrim_report_verdict(test->report) == ONNXTRIM_CHECK_PASSED);
  EXPECT(!holds(test->result, "Hardmax") && holds_bytes(test->result, expected, sizeof expected));

  runtime.folded.device.device_type = kDLCUDA;
  EXPECT(simplify(test) == ONNXTRIM_OK && holds(test->result, "Hardmax"));
  runtime.refusal = "out of order";
  EXPECT(simplify(test) == ONNXTRIM_OK && onnxtrim_report_verdict(test->report) == ONNXTRIM_CHECK_UNDECIDED);
  EXPECT(report_holds(test, ONNXTRIM_TEXT, "out of order"));
  runtime.is_missing = 1;
  EXPECT(simplify(test) == ONNXTRIM_OK && !report_holds(test, ONNXTRIM_TEXT, "out of order"));
  EXPECT(runtime.sessions == 0);

  onnxtrim_options_set_executor(test->options, &(onnxtrim_executor){.open = open_model}, NULL);
  EXPECT(simplify(test) == ONNXTRIM_INVALID_OPTION && holds(test->error, "'run'"));
}

static void write_model(const char* path, const char* graph) {
  FILE* file = fopen(path, "w");
  fprintf(file, "<ir_version: 10, opset_import: [\"\" : 18]> g %s", graph);
  fclose(file);
}

int main(void) {
  write_model("model.onnxtxt",
              "(float[batch, 2, 3] x) => (float[batch, 2, 3] y) <float[2, 3] w = {1, 2, 3, 4, 5, 6}> {"
              "  same = Identity(x)  positive = Relu(same)  rare = Hardmax(w)  y = Add(positive, rare) }");
  write_model("large.onnxtxt",
              "(float[1000] x) => (float[1000] y) <float from = {0}, float to = {1000}, float step = {1}> {"
              "  w = Range(from, to, step)  y = Add(x, w) }");
  void (*const tests[])(Test*) = {
      simplifies_bytes_and_files,
      finds_the_data_of_bytes,
      reports_in_every_format,
      looks_at_models,
      flags_add_up_and_refused_ones_leave_no_trace,
      errors_have_a_status_and_a_message,
      tells_progress_and_cancels,
      applies_rules,
      calls_the_rewriter,
      folds_and_checks_with_an_executor,
  };
  for (size_t index = 0; index < sizeof tests / sizeof *tests; ++index) {
    Test test = {.model = {.path = "model.onnxtxt"}, .options = onnxtrim_options_new()};
    tests[index](&test);
    onnxtrim_options_free(test.options);
    onnxtrim_buffer_free(test.result);
    onnxtrim_buffer_free(test.text);
    onnxtrim_buffer_free(test.error);
    onnxtrim_report_free(test.report);
  }
  puts("passed");
  return 0;
}
