#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "api/option_syntax.h"
#include "cli/command_line.h"
#include "host.h"
#include "onnxtrim/rules.h"
#include "onnxtrim/simplify.h"

namespace onnxtrim {
namespace {

namespace nb = nanobind;
using OptionalPath = std::optional<std::filesystem::path>;

const char* exception_name(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::InvalidModel: return "InvalidModelError";
    case ErrorKind::InvalidOption: return "InvalidOptionError";
    case ErrorKind::Io: return "FileError";
    default: return "InternalError";
  }
}

void translate_error(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const nb::object type = nb::module_::import_("onnxtrim._errors").attr(exception_name(error.kind()));
    PyErr_SetString(type.ptr(), error.what());
  }
}

template <class T>
T option(const nb::dict& settings, const char* name) {
  T value{};
  if (!nb::try_cast(settings[name], value)) throw nb::type_error((std::string(name) + " has the wrong type").c_str());
  return value;
}

// The settings have the names of simplify()'s parameters.
Options read_options(const nb::dict& settings) {
  using Names = std::vector<std::string>;
  Options options;
  options.apply_rules = option<bool>(settings, "perform_optimization");
  options.skipped_rules = option<Names>(settings, "skipped_optimizers");
  options.extra_rules = option<Names>(settings, "extra_optimizers");
  options.aggressive = option<bool>(settings, "aggressive");
  options.fused_ops = option<bool>(settings, "fused_ops");
  options.exact = option<bool>(settings, "exact");
  options.fold_constants = !option<bool>(settings, "skip_constant_folding");
  if (const auto size = option<std::optional<std::string>>(settings, "tensor_size_threshold")) {
    options.tensor_size_threshold = parse_size(*size);
  }
  options.initializers_as_constants = option<bool>(settings, "initializers_as_constants");
  options.listed_initializers = choose_listed_initializers(option<bool>(settings, "mutable_initializer"),
                                                           option<bool>(settings, "freeze_initializers"));
  options.trust_dim_names = option<bool>(settings, "trust_dim_names");
  options.value_info = parse_value_info(option<std::string>(settings, "value_info"));
  for (const auto& [name, dims] :
       option<std::map<std::string, std::vector<int64_t>>>(settings, "overwrite_input_shapes")) {
    options.input_shapes.push_back({name, dims});
  }
  for (const auto& [name, size] : option<std::map<std::string, int64_t>>(settings, "set_dims")) {
    options.dim_values.push_back({name, size});
  }
  options.unused_outputs = option<Names>(settings, "unused_output");
  options.inline_functions = option<bool>(settings, "inline_functions");
  options.save_as_external_data = option<bool>(settings, "save_as_external_data");
  return options;
}

ModelInput read_input(nb::handle model, const OptionalPath& data_folder) {
  if (!nb::isinstance<nb::bytes>(model)) return nb::cast<std::filesystem::path>(model);
  const auto bytes = nb::borrow<nb::bytes>(model);
  return ModelBytes{{bytes.c_str(), bytes.size()}, data_folder.value_or("")};
}

// Returns the result's bytes, which are empty when it went to a file, and the fields of a Report.
nb::tuple simplify(nb::handle model, const OptionalPath& data_folder, const OptionalPath& output,
                   const nb::dict& settings) {
  PythonHost host;
  Options options = read_options(settings);
  options.executor = &host;
  options.should_cancel = [&] { return host.should_cancel(); };
  const ModelInput input = read_input(model, data_folder);
  Simplified result;
  try {
    const nb::gil_scoped_release unlocked;
    result = output ? Simplified{"", simplify_to_file(input, *output, options)} : simplify_to_bytes(input, options);
  } catch (const std::exception&) {
    host.rethrow_interruption();
    throw;
  }
  host.rethrow_interruption();
  const auto& [before, after, rules_fired, notes] = result.report;
  return nb::make_tuple(nb::bytes(result.bytes.data(), result.bytes.size()),
                        nb::make_tuple(before.operators, before.size), nb::make_tuple(after.operators, after.size),
                        rules_fired, notes);
}

// The fields of each Rule.
nb::list rules() {
  nb::list rows;
  for (const auto& [name, family, tier, summary, onnxsim_names, rounds, fuses_op] : list_rules())
    rows.append(nb::make_tuple(name, family, tier, summary, onnxsim_names, rounds, fuses_op));
  return rows;
}

int run_command(const std::vector<nb::bytes>& encoded) {
  std::vector<std::string> arguments;
  arguments.reserve(encoded.size());
  for (const nb::bytes& argument : encoded) arguments.emplace_back(argument.c_str(), argument.size());
  PythonHost host;
  const nb::gil_scoped_release unlocked;
  return run_command_line(arguments, &host, [&] { return host.should_cancel(); });
}

}  // namespace
}  // namespace onnxtrim

NB_MODULE(_core, module) {
  nanobind::register_exception_translator(onnxtrim::translate_error);
  module.attr("version") = onnxtrim::version();
  module.def("simplify", onnxtrim::simplify, nanobind::arg("model"), nanobind::arg("data_folder").none(),
             nanobind::arg("output").none(), nanobind::arg("settings"));
  module.def("rules", onnxtrim::rules);
  module.def("run_command", onnxtrim::run_command);
}
