#include "settings.h"

#include <fmt/core.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <functional>
#include <memory>
#include <optional>

#include "host.h"
#include "job/option.h"
#include "job/progress.h"

namespace onnxtrim {
namespace {

namespace nb = nanobind;
using SettingValues = std::vector<decltype(Setting::value)>;

nb::object call_helper(const char* name, nb::handle value) {
  return nb::module_::import_("onnxtrim._arguments").attr(name)(value);
}

// One name or path stands for a list of it.
template <class Value>
SettingValues listed(const Option& option, nb::handle given) {
  if (Value one; nb::try_cast(given, one)) return {one};
  if (!option.takes_many()) throw nb::cast_error();
  SettingValues values;
  for (const nb::handle element : given) values.emplace_back(nb::cast<Value>(element));
  return values;
}

// Sorted by name. None is the only input.
template <class Make>
SettingValues by_name(nb::handle mapping, const Make& make) {
  std::map<std::string, nb::object> entries;
  for (const auto [name, value] : nb::cast<nb::dict>(nb::module_::import_("builtins").attr("dict")(mapping)))
    entries[name.is_none() ? "" : nb::cast<std::string>(name)] = nb::borrow(value);
  SettingValues values;
  for (const auto& [name, value] : entries) values.emplace_back(make(name, value));
  return values;
}

InputData input_data(const std::string& name, nb::handle value) {
  InputData data{name};
  for (const nb::handle tensor : call_helper("tensors_of", value)) data.tensors.push_back(tensor_from_python(tensor));
  return data;
}

SettingValues values_of(const Option& option, nb::handle given) {
  const auto text = [](nb::handle value) { return SettingValues{nb::cast<std::string>(nb::str(value))}; };
  switch (option.kind) {
    case OptionKind::Switch: return SettingValues(bool(nb::bool_(given)) == option.python.ends_with("=True") ? 1 : 0);
    case OptionKind::Answer: return {};
    case OptionKind::Name: return listed<std::string>(option, given);
    case OptionKind::Count: return text(nb::int_(given));
    case OptionKind::Number: {
      if (!option.takes_many()) return text(nb::float_(given));
      SettingValues values;
      for (const nb::handle number : call_helper("flat_numbers", given)) values.push_back(text(number).front());
      return values;
    }
    case OptionKind::Size:
    case OptionKind::Opset: return text(given);
    case OptionKind::Path: return listed<std::filesystem::path>(option, given);
    case OptionKind::InputShape:
      return by_name(given, [](const std::string& name, nb::handle dims) {
        return InputShape{name, nb::cast<std::vector<int64_t>>(nb::list(dims))};
      });
    case OptionKind::DimValue:
      return by_name(given,
                     [](const std::string& name, nb::handle size) { return DimValue{name, nb::cast<int64_t>(size)}; });
    case OptionKind::InputValue:
      return by_name(given, [](const std::string& name, nb::handle value) {
        return InputValue{name, tensor_from_python(call_helper("from_array", value))};
      });
    case OptionKind::Renaming:
      return by_name(given,
                     [](const std::string& from, nb::handle to) { return Renaming{from, nb::cast<std::string>(to)}; });
    case OptionKind::InputData: return by_name(given, input_data);
    case OptionKind::Provider: break;
  }
  const auto providers = nb::cast<std::vector<Provider>>(call_helper("providers_with_options", given));
  return {providers.begin(), providers.end()};
}

void add_argument(std::vector<Setting>& settings, const Option& option, nb::handle given) {
  // Callers pass any empty thing for no names or shapes.
  const bool may_be_empty = option.takes_many() && option.kind != OptionKind::Number;
  const bool is_left_out = may_be_empty ? !bool(nb::bool_(given)) : given.is_none();
  if (is_left_out && option.kind != OptionKind::Switch) return;
  try {
    for (auto& value : values_of(option, given)) {
      const auto* text = std::get_if<std::string>(&value);
      if (text == nullptr || option.preset.empty() || *text != option.preset)
        settings.push_back({&option, std::move(value)});
    }
  } catch (const nb::cast_error&) {
    throw nb::type_error(fmt::format("{} has the wrong type", option.keyword()).c_str());
  } catch (nb::python_error& error) {
    if (!error.matches(PyExc_TypeError)) throw;
    const std::string message = fmt::format("{}: {}", option.keyword(), nb::str(error.value()).c_str());
    throw nb::type_error(message.c_str());
  }
}

std::string_view name_of(OptionKind kind) {
  switch (kind) {
    case OptionKind::Switch: return "switch";
    case OptionKind::Answer: return "answer";
    case OptionKind::Name: return "name";
    case OptionKind::Count: return "count";
    case OptionKind::Number: return "number";
    case OptionKind::Size: return "size";
    case OptionKind::Opset: return "opset";
    case OptionKind::Path: return "path";
    case OptionKind::InputShape: return "input shape";
    case OptionKind::DimValue: return "dim value";
    case OptionKind::InputValue: return "input value";
    case OptionKind::Renaming: return "renaming";
    case OptionKind::InputData: return "input data";
    case OptionKind::Provider: break;
  }
  return "provider";
}

Words names_of(OptionUses uses) {
  Words names;
  for (const auto& [use, name] : {std::pair{kInSimplify, "simplify"},
                                  {kInCheck, "check"},
                                  {kInInfo, "info"},
                                  {kInDiff, "diff"},
                                  {kInLibraryInfo, "library info"},
                                  {kInTypeScript, "typescript"}}) {
    if ((uses & use) != 0) names.emplace_back(name);
  }
  return names;
}

// Without a callback, a terminal gets the command's line, from the check's start on.
std::function<void(const CheckProgress&)> check_progress(nb::handle callback) {
  if (callback.is_none()) {
    return [line = std::make_shared<std::optional<Progress>>()](const CheckProgress& progress) {
      (*line ? **line : line->emplace(true)).set_check_step(progress);
    };
  }
  return [callback](const CheckProgress& progress) {
    const nb::gil_scoped_acquire gil;
    callback(progress.step, progress.done, progress.total);
  };
}

}  // namespace

Job job_from(const nb::dict& arguments) {
  std::vector<Setting> settings;
  for (const Option* option : all_options()) {
    const nb::object keyword = nb::cast(option->keyword());
    if (arguments.contains(keyword)) add_argument(settings, *option, nb::object(arguments[keyword]));
  }
  Job job = make_job(settings, Front::Python);
  if (arguments.contains("on_check_progress"))
    job.check.on_progress = check_progress(nb::object(arguments["on_check_progress"]));
  for (const auto& [text, is_about_old_name] : job.warnings) {
    const nb::handle category = is_about_old_name ? PyExc_FutureWarning : PyExc_UserWarning;
    nb::module_::import_("onnxtrim._errors").attr("warn")(text, category);
  }
  return job;
}

nb::list describe_options() {
  nb::list rows;
  for (const OptionGroup& group : option_groups()) {
    for (const Option& option : group.options) {
      nb::dict row;
      row["group"] = group.title;
      row["usage"] = option.usage;
      row["letter"] = option.letter != 0 ? std::string(1, option.letter) : "";
      row["python"] = option.python;
      row["javascript"] =
          option.javascript.empty() ? name_in(Front::JavaScript, option.flag()) : std::string(option.javascript);
      row["kind"] = name_of(option.kind);
      row["description"] = option.description();
      row["choices"] = option.choices != nullptr ? option.choices() : Words();
      row["preset"] = option.preset;
      row["uses"] = names_of(option.uses);
      rows.append(row);
    }
  }
  return rows;
}

}  // namespace onnxtrim
