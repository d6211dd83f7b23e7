// Options, and the callbacks that they hold.
#include <algorithm>
#include <new>
#include <span>

#include "boundary.h"

using namespace onnxtrim;

onnxtrim_options* onnxtrim_options_new() { return new (std::nothrow) onnxtrim_options; }

void onnxtrim_options_free(onnxtrim_options* options) { delete options; }

onnxtrim_status onnxtrim_options_set(onnxtrim_options* options, const char* flag, const char* const* values,
                                     size_t value_count, onnxtrim_buffer** error) {
  return guarded(error, [&] {
    std::vector<std::string> flags = required(options, "options")->flags;
    const std::string name = required(flag, "flag");
    if (!name.starts_with("--") || name == "--" || name.find(' ') < name.find('='))
      fail(ErrorKind::InvalidOption, "'{}' is not one flag, such as --aggressive", name);
    if (value_count == 0) flags.push_back(name);
    // Joined to its flag, a value that begins with a dash is not taken for another.
    for (const char* value : std::span(value_count > 0 ? required(values, "values") : nullptr, value_count))
      flags.push_back(name + '=' + required(value, "values"));
    if (std::ranges::any_of(flags, [](std::string_view word) { return word.find('=') == word.size() - 1; }))
      fail(ErrorKind::InvalidOption, "{} takes no empty value", name);
    job_of(flags);
    options->flags = std::move(flags);
  });
}

void onnxtrim_options_set_check_runs(onnxtrim_options* options, int runs) {
  if (options != nullptr) options->check_runs = runs;
}

onnxtrim_status onnxtrim_options_add_rule(onnxtrim_options* options, const void* pattern, size_t pattern_size,
                                          const void* replacement, size_t replacement_size, onnxtrim_buffer** error) {
  return guarded(error, [&] {
    const FunctionRule rule{std::string(bytes_at(pattern, pattern_size, "pattern")),
                            std::string(bytes_at(replacement, replacement_size, "replacement"))};
    required(options, "options")->rules.push_back(make_rewrite_rules({rule}));
  });
}

void onnxtrim_options_set_progress(onnxtrim_options* options, onnxtrim_progress progress, void* user_data) {
  if (options != nullptr) options->progress = {progress, user_data};
}

void onnxtrim_options_set_should_cancel(onnxtrim_options* options, onnxtrim_should_cancel should_cancel,
                                        void* user_data) {
  if (options != nullptr) options->should_cancel = {should_cancel, user_data};
}

void onnxtrim_options_set_rewriter(onnxtrim_options* options, onnxtrim_rewriter rewriter, void* user_data) {
  if (options != nullptr) options->rewriter = {rewriter, user_data};
}

void onnxtrim_reply_model(onnxtrim_reply* reply, const void* bytes, size_t size) {
  if (reply != nullptr) reply->record([&] { reply->model = bytes_at(bytes, size, "bytes"); });
}

void onnxtrim_reply_failure(onnxtrim_reply* reply, const char* message) {
  if (reply != nullptr)
    reply->record([&] { throw CallbackFailure(message != nullptr ? message : "a callback failed"); });
}
