#include "job/option.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>

#include "api/option_syntax.h"
#include "base/fail.h"
#include "base/parsing.h"
#include "job/pages.h"

namespace onnxtrim {
namespace {

// Both the name and the path may hold colons, so the file is the longest tail that exists.
DataFile parse_data_file(const std::string& text) {
  std::error_code ignored;
  if (std::filesystem::exists(text, ignored) || text.find(':') == std::string::npos) return {"", text};
  size_t colon = text.find(':');
  while (colon != text.rfind(':') && !std::filesystem::exists(text.substr(colon + 1), ignored))
    colon = text.find(':', colon + 1);
  return {text.substr(0, colon), text.substr(colon + 1)};
}

decltype(Setting::value) parse_value(const Option& option, const std::string& word) {
  switch (option.kind) {
    case OptionKind::Path: return std::filesystem::path(word);
    case OptionKind::InputShape: return parse_input_shape(word);
    case OptionKind::DimValue: return parse_dim_value(word);
    case OptionKind::InputValue: return parse_input_value(word);
    case OptionKind::Renaming:
      if (option.flag() == "--rename") return parse_renaming(word);
      return parse_renaming(word, fmt::format("of the form {}", option.usage));
    case OptionKind::InputData: return parse_data_file(word);
    case OptionKind::Provider: return Provider(word, {});
    default: return word;
  }
}

std::string camel_case(std::string_view flag) {
  std::string name;
  for (size_t at = 2; at < flag.size(); ++at) {
    if (flag[at] == '-') continue;
    const bool starts_word = at > 2 && flag[at - 1] == '-';
    name += starts_word ? static_cast<char>(std::toupper(static_cast<unsigned char>(flag[at]))) : flag[at];
  }
  return name;
}

// The values as Python and JavaScript write them.
std::string literal(const Option& option, std::string_view values) {
  if (!option.takes_many()) {
    const bool is_number = values.find_first_not_of("0123456789") == std::string_view::npos;
    return is_number ? std::string(values) : fmt::format(R"("{}")", values);
  }
  return fmt::format(R"(["{}"])", fmt::join(split_at(' ', values), R"(", ")"));
}

template <Front kFront>
std::string spell_usage(std::string_view usage) {
  const size_t space = usage.find(' ');
  const Option* option = find_option(usage.substr(0, space));
  if (option == nullptr) return std::string(usage);
  return spell(kFront, *option, space != std::string_view::npos ? usage.substr(space + 1) : "");
}

}  // namespace

std::string Option::description() const {
  if (choices == nullptr) return std::string(help);
  Words names = choices();
  std::ranges::replace(names, std::string(preset), fmt::format("{} (default)", preset));
  return fmt::format("{}: {} or {}", help, fmt::join(names.begin(), names.end() - 1, ", "), names.back());
}

std::vector<const Option*> all_options() {
  std::vector<const Option*> options;
  for (const OptionGroup& group : option_groups()) {
    for (const Option& option : group.options) options.push_back(&option);
  }
  return options;
}

const Option* find_option(std::string_view flag) {
  const std::vector<const Option*> options = all_options();
  const auto found = std::ranges::find(options, flag, &Option::flag);
  return found != options.end() && !flag.empty() ? *found : nullptr;
}

void add_settings(std::vector<Setting>& settings, const Option& option, std::span<const std::string> words,
                  Front front) {
  const std::string name = name_in(front, option.flag());
  if (words.empty() && option.needs_value())
    fail(ErrorKind::InvalidOption, "{} needs a value:{}", name, option.usage.substr(option.flag().size()));
  if (!words.empty() && !option.takes_values()) fail(ErrorKind::InvalidOption, "{} takes no value", name);
  if (words.empty()) settings.push_back({&option});
  for (const std::string& word : words) settings.push_back({&option, parse_value(option, word)});
}

Job make_job(std::span<const Setting> settings, Front front) {
  Job job{.front = front, .given_options = words_of(settings)};
  job.options.spell = job.check.spell = spelling_of(front);
  const auto is_given = [&](const Option* option) {
    return std::ranges::count(settings, option, &Setting::option) > 0;
  };
  for (const Option* option : all_options()) {
    if (!is_given(option)) continue;
    if (const Option* rival = find_option(option->excludes); is_given(rival))
      fail(ErrorKind::InvalidOption, "give {} or {}, not both", spell(front, *option), spell(front, *rival));
    for (const Setting& setting : settings) {
      if (setting.option == option) option->apply(job, setting);
    }
    const bool takes_one = option->takes_values() && !option->takes_many();
    if (takes_one && std::ranges::count(settings, option, &Setting::option) > 1)
      job.warnings.push_back({spell(front, *option) + " is given more than once, and only the last counts"});
  }
  for (const Setting& setting : settings) {
    if ((setting.option->uses & kOnlyForCheck) != 0 && !job.runs_the_model())
      warn_of_idle(job, *setting.option, "there is no check without " + job.options.spell("--check-n"));
  }
  return job;
}

void warn_of_idle(Job& job, const Option& option, std::string_view reason) {
  std::string text = fmt::format("{} changes nothing: {}", spell(job.front, option), reason);
  if (std::ranges::count(job.warnings, text, &OptionWarning::text) == 0) job.warnings.push_back({std::move(text)});
}

std::string name_in(Front front, std::string_view flag) {
  return front == Front::JavaScript ? camel_case(flag) : std::string(flag);
}

std::string spell(Front front, const Option& option, std::string_view values) {
  if (front == Front::JavaScript) {
    std::string name = option.javascript.empty() ? camel_case(option.flag()) : std::string(option.javascript);
    if (option.kind == OptionKind::Switch) return name + ": true";
    return values.empty() ? name : fmt::format("{}: {}", name, literal(option, values));
  }
  if (front == Front::Python && !option.python.empty())
    return values.empty() ? std::string(option.python) : fmt::format("{}={}", option.python, literal(option, values));
  return values.empty() ? std::string(option.flag()) : fmt::format("{} {}", option.flag(), values);
}

OptionSpelling spelling_of(Front front) {
  if (front == Front::Command) return spell_as_flag;
  return front == Front::Python ? spell_usage<Front::Python> : spell_usage<Front::JavaScript>;
}

}  // namespace onnxtrim
