// Options, and the callbacks that they hold.
#include <algorithm>
#include <new>
#include <span>

#include "base/nearest.h"
#include "boundary.h"

using namespace onnxtrim;

namespace {

// A flag goes by its whole name, so that a new one never changes what a program means.
const Option& option_of_a_run(std::string_view flag, Front front) {
  if (!flag.starts_with("--") || flag.find(' ') != std::string_view::npos)
    fail(ErrorKind::InvalidOption, "'{}' is not one flag, such as --aggressive", flag);
  Words names;
  for (const Option* option : all_options()) {
    const bool is_taken = (option->uses & (kInSimplify | kInInfo)) != 0;
    if (option->kind == OptionKind::Answer || !is_taken || option->usage.empty()) continue;
    if (option->flag() == flag) return *option;
    names.push_back(name_in(front, option->flag()));
  }
  const std::string name = name_in(front, flag);
  fail(ErrorKind::InvalidOption, "a run has no option {}{}", name, did_you_mean(name, names));
}

}  // namespace

onnxtrim_options* onnxtrim_options_new() { return new (std::nothrow) onnxtrim_options; }

void onnxtrim_options_free(onnxtrim_options* options) { delete options; }

onnxtrim_status onnxtrim_options_set(onnxtrim_options* options, const char* flag, const char* const* values,
                                     size_t value_count, onnxtrim_buffer** error) {
  return guarded(error, [&] {
    const Front front = required(options, "options")->front;
    const std::string_view written = required(flag, "flag");
    const size_t equals = written.find('=');
    const Option& option = option_of_a_run(written.substr(0, equals), front);
    Words words;
    if (equals != std::string_view::npos) words.emplace_back(written.substr(equals + 1));
    for (const char* value : std::span(value_count > 0 ? required(values, "values") : nullptr, value_count))
      words.emplace_back(required(value, "values"));
    if (std::ranges::count(words, "") > 0)
      fail(ErrorKind::InvalidOption, "{} takes no empty value", spell(front, option));
    std::vector<Setting> settings = options->settings;
    add_settings(settings, option, words, front);
    make_job(settings, front);
    options->settings = std::move(settings);
  });
}

void onnxtrim_options_use_javascript_names(onnxtrim_options* options) {
  if (options != nullptr) options->front = Front::JavaScript;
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

void onnxtrim_options_set_check_progress(onnxtrim_options* options, onnxtrim_check_progress progress, void* user_data) {
  if (options != nullptr) options->check_progress = {progress, user_data};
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
