#include "job/pages.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <filesystem>
#include <utility>
#include <variant>

#include "api/drawing.h"
#include "inspect/page.h"
#include "job/side_outputs.h"

namespace onnxtrim {
namespace {

std::string after_name(const std::string& name, std::string_view text) {
  return fmt::format("{}{}{}", name, name.empty() ? "" : ":", text);
}

struct SettingWord {
  std::string operator()(std::monostate /*nothing*/) const { return {}; }
  std::string operator()(const std::string& text) const { return text; }
  std::string operator()(const std::filesystem::path& path) const { return path.string(); }
  std::string operator()(const DimValue& dim) const { return fmt::format("{}={}", dim.name, dim.size); }
  std::string operator()(const Renaming& renaming) const { return fmt::format("{}={}", renaming.from, renaming.to); }
  std::string operator()(const InputData& data) const { return after_name(data.name, "..."); }
  std::string operator()(const DataFile& file) const { return after_name(file.input, file.path.string()); }
  std::string operator()(const Provider& provider) const { return provider.first; }
  std::string operator()(const InputShape& shape) const {
    return after_name(shape.name, fmt::format("{}", fmt::join(shape.dims, ",")));
  }
  std::string operator()(const InputValue& input) const {
    const auto* text = std::get_if<std::string>(&input.value);
    return fmt::format("{}={}", input.name, text != nullptr ? *text : "...");
  }
};

std::filesystem::path path_of_model(const ModelInput& input) {
  const auto* path = std::get_if<std::filesystem::path>(&input);
  return path != nullptr ? *path : std::filesystem::path();
}

}  // namespace

std::vector<std::string> words_of(std::span<const Setting> settings) {
  std::vector<std::string> words;
  const Option* previous = nullptr;
  for (const Setting& setting : settings) {
    const Option& option = *setting.option;
    if (option.flag() == "--report") continue;
    if (std::exchange(previous, &option) != &option || !option.takes_many())
      words.emplace_back(option.usage.empty() ? option.python : option.flag());
    if (setting.has_value()) words.push_back(std::visit(SettingWord(), setting.value));
  }
  return words;
}

std::string title_of(const ModelInput& input) {
  const std::filesystem::path path = path_of_model(input);
  return path.empty() ? "model" : path.filename().string();
}

Invocation invocation_of(const Job& job, const ModelInput& input, const ModelInput& output) {
  return {path_of_model(input).string(), path_of_model(output).string(), job.given_options};
}

void write_comparison_page(const Job& job, const ModelInput& a, const ModelInput& b, std::optional<CheckReport> check) {
  const Options& options = job.options;
  Report report{.before = inspect_model(a, options).summary,
                .after = inspect_model(b, options).summary,
                .check = std::move(check),
                .diff = diff_models(a, b, options),
                .invocation = invocation_of(job, a, b)};
  report.drawn_before = draw_input(a, options, DrawnState::AsRead, report.before.metrics.example_sizes);
  report.drawn_after = draw_input(b, options, DrawnState::AsRead, report.before.metrics.example_sizes);
  write_text_file(job.presentation.page, comparison_to_html(report, title_of(a)));
}

}  // namespace onnxtrim
