// The C interface of onnxtrim. docs/embedding.md is its manual.
//
// A call that can fail returns a status. Unless that is ONNXTRIM_OK, its results are null and `*error` holds a message
// of one line; `error` itself may be null. The caller frees what a call hands out, and every *_free() takes null.
// Calls may run in several threads at once. Callbacks run in the thread that made the call, and must return.
#ifndef ONNXTRIM_H
#define ONNXTRIM_H

#include <stddef.h>

#ifdef __GNUC__
#define ONNXTRIM_API __attribute__((visibility("default")))
#else
#define ONNXTRIM_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

// NOLINTBEGIN(modernize-use-using, performance-enum-size, readability-identifier-naming): this is C.

typedef enum onnxtrim_status {
  ONNXTRIM_OK = 0,
  ONNXTRIM_INVALID_MODEL = 1,
  ONNXTRIM_INVALID_OPTION = 2,  // Also an argument that is null and may not be.
  ONNXTRIM_IO_ERROR = 3,
  ONNXTRIM_CANCELLED = 4,
  ONNXTRIM_CALLBACK_FAILED = 5,
  ONNXTRIM_OUT_OF_MEMORY = 6,
  ONNXTRIM_INTERNAL_ERROR = 7,
} onnxtrim_status;

// As in "0.1.0". It is not to be freed.
ONNXTRIM_API const char* onnxtrim_version(void);

// ---- Bytes in and out

// A model or UTF-8 text that the library hands out. A zero byte follows the data, and is not counted in its size.
typedef struct onnxtrim_buffer onnxtrim_buffer;
ONNXTRIM_API const char* onnxtrim_buffer_data(const onnxtrim_buffer* buffer);
ONNXTRIM_API size_t onnxtrim_buffer_size(const onnxtrim_buffer* buffer);
ONNXTRIM_API void onnxtrim_buffer_free(onnxtrim_buffer* buffer);

// A model to read: the file at `path`, or, if that is null, a serialized ModelProto. The bytes are not copied.
typedef struct onnxtrim_model {
  const char* path;
  const void* bytes;
  size_t size;
  const char* data_folder;  // Where the external data of `bytes` lies. May be null.
} onnxtrim_model;

// ---- Options

// Wherever a call takes options, null means the defaults. Calls may share options as long as nobody changes them.
typedef struct onnxtrim_options onnxtrim_options;
// Null when memory has run out.
ONNXTRIM_API onnxtrim_options* onnxtrim_options_new(void);
ONNXTRIM_API void onnxtrim_options_free(onnxtrim_options* options);

// Adds a flag of `onnxtrim INPUT OUTPUT` with its values, as in ("--set-dim", {"batch=1", "seq=8"}, 2) or
// ("--aggressive", NULL, 0). The name is given in full. A flag that is refused leaves the options as they were.
ONNXTRIM_API onnxtrim_status onnxtrim_options_set(onnxtrim_options* options, const char* flag,
                                                  const char* const* values, size_t value_count,
                                                  onnxtrim_buffer** error);

// From now on, messages name options as the npm package spells them: `setDim` for --set-dim.
ONNXTRIM_API void onnxtrim_options_use_javascript_names(onnxtrim_options* options);

// The command's CHECK_N. The check needs an executor: see onnxtrim_executor.h.
ONNXTRIM_API void onnxtrim_options_set_check_runs(onnxtrim_options* options, int runs);

// Adds a rewrite rule: two serialized FunctionProtos. Earlier rules are tried first.
ONNXTRIM_API onnxtrim_status onnxtrim_options_add_rule(onnxtrim_options* options, const void* pattern,
                                                       size_t pattern_size, const void* replacement,
                                                       size_t replacement_size, onnxtrim_buffer** error);

// ---- Callbacks. A null one removes the last.

// Is told "Reading", "Rewriting", "Checking" and "Writing" as each begins.
typedef void (*onnxtrim_progress)(void* user_data, const char* stage);
ONNXTRIM_API void onnxtrim_options_set_progress(onnxtrim_options* options, onnxtrim_progress progress, void* user_data);

// Is told each step of the check, as in "Running the original", and how many of its runs or pieces are done. `total` is
// 0 if it is not known.
typedef void (*onnxtrim_check_progress)(void* user_data, const char* step, int done, int total);
ONNXTRIM_API void onnxtrim_options_set_check_progress(onnxtrim_options* options, onnxtrim_check_progress progress,
                                                      void* user_data);

// Is asked often. Anything but 0 ends the call with ONNXTRIM_CANCELLED, and leaves files as they were.
typedef int (*onnxtrim_should_cancel)(void* user_data);
ONNXTRIM_API void onnxtrim_options_set_should_cancel(onnxtrim_options* options, onnxtrim_should_cancel should_cancel,
                                                     void* user_data);

// Takes a callback's answer, until that callback returns. It copies what it is given.
typedef struct onnxtrim_reply onnxtrim_reply;
ONNXTRIM_API void onnxtrim_reply_model(onnxtrim_reply* reply, const void* bytes, size_t size);
ONNXTRIM_API void onnxtrim_reply_failure(onnxtrim_reply* reply, const char* message);

// Gets the serialized model each time the built-in rewrites have settled. It replies with a new model, with a failure,
// which ends the call with ONNXTRIM_CALLBACK_FAILED, or not at all when it has nothing to change.
typedef void (*onnxtrim_rewriter)(void* user_data, const void* model, size_t size, onnxtrim_reply* reply);
ONNXTRIM_API void onnxtrim_options_set_rewriter(onnxtrim_options* options, onnxtrim_rewriter rewriter, void* user_data);

// ---- Simplifying

// What a run did.
typedef struct onnxtrim_report onnxtrim_report;
ONNXTRIM_API void onnxtrim_report_free(onnxtrim_report* report);

// The result holds all its weights, so it has at most 2 GiB. `report` may be null.
ONNXTRIM_API onnxtrim_status onnxtrim_simplify(const onnxtrim_model* input, const onnxtrim_options* options,
                                               onnxtrim_buffer** result, onnxtrim_report** report,
                                               onnxtrim_buffer** error);

// Weights that stay as they are are never loaded. `output` may be the input's path. `report` may be null.
ONNXTRIM_API onnxtrim_status onnxtrim_simplify_to_file(const onnxtrim_model* input, const char* output,
                                                       const onnxtrim_options* options, onnxtrim_report** report,
                                                       onnxtrim_buffer** error);

typedef enum onnxtrim_verdict {
  ONNXTRIM_NOT_CHECKED = 0,
  ONNXTRIM_CHECK_PASSED = 1,
  ONNXTRIM_CHECK_FAILED = 2,
  ONNXTRIM_CHECK_UNDECIDED = 3,
} onnxtrim_verdict;

// A check that does not pass is no error: there is a result all the same, unless it would replace the input.
ONNXTRIM_API onnxtrim_verdict onnxtrim_report_verdict(const onnxtrim_report* report);

typedef enum onnxtrim_format {
  ONNXTRIM_TEXT = 0,  // What the command prints.
  ONNXTRIM_JSON = 1,
  ONNXTRIM_TABLE = 2,  // Operators and metrics, before and after. Only for a report.
  ONNXTRIM_HTML = 3,   // One page that needs no other file. Only for a report and for onnxtrim_info().
} onnxtrim_format;

// The diff and the drawn graphs are in it after --graph-diff, and the obstacles after --explain. The text ends with
// --profile's summary.
ONNXTRIM_API onnxtrim_status onnxtrim_report_format(const onnxtrim_report* report, onnxtrim_format format,
                                                    onnxtrim_buffer** text, onnxtrim_buffer** error);

// ---- Looking at models

// As `onnxtrim info`. Of the options, --tensors and those that fix dims or change the inputs and outputs apply.
ONNXTRIM_API onnxtrim_status onnxtrim_info(const onnxtrim_model* model, const onnxtrim_options* options,
                                           onnxtrim_format format, onnxtrim_buffer** text, onnxtrim_buffer** error);

// As `onnxtrim check`, in 3 runs unless the options set a number. The report has a verdict, a text and JSON.
ONNXTRIM_API onnxtrim_status onnxtrim_check(const onnxtrim_model* original, const onnxtrim_model* other,
                                            const onnxtrim_options* options, onnxtrim_report** report,
                                            onnxtrim_buffer** error);

// As `onnxtrim diff`.
ONNXTRIM_API onnxtrim_status onnxtrim_diff(const onnxtrim_model* before, const onnxtrim_model* after,
                                           const onnxtrim_options* options, onnxtrim_format format,
                                           onnxtrim_buffer** text, onnxtrim_buffer** error);

// The report's table, for any two models.
ONNXTRIM_API onnxtrim_status onnxtrim_table(const onnxtrim_model* before, const onnxtrim_model* after,
                                            const onnxtrim_options* options, onnxtrim_buffer** text,
                                            onnxtrim_buffer** error);

// As `onnxtrim --list-rules`.
ONNXTRIM_API onnxtrim_status onnxtrim_list_rules(onnxtrim_format format, onnxtrim_buffer** text,
                                                 onnxtrim_buffer** error);

// NOLINTEND(modernize-use-using, performance-enum-size, readability-identifier-naming)

#ifdef __cplusplus
}
#endif

#endif  // ONNXTRIM_H
