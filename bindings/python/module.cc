#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "command.h"
#include "host.h"
#include "job/environment.h"
#include "job/running.h"
#include "models.h"
#include "onnx/reader.h"
#include "onnxtrim/rules.h"
#include "onnxtrim/simplify.h"
#include "onnxtrim/steps.h"
#include "operator_table.h"
#include "settings.h"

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

// The arguments of _api._check_report().
nb::tuple to_python(const CheckReport& report) {
  const char* verdict = report.verdict == Verdict::Failed ? "failed" : "undecided";
  if (report.verdict == Verdict::Passed) verdict = "passed";
  std::map<std::string, double> errors;
  for (const OutputError& output : report.outputs) errors[output.name] = output.largest_error;
  std::vector<std::pair<std::string, std::string>> culprits;
  for (const auto& [rule, node] : report.culprits) culprits.emplace_back(rule, node);
  return nb::make_tuple(verdict, report.reason, report.runs, errors, culprits, format_check(report), to_json(report));
}

template <class Call>
auto without_gil(const PythonHost& host, const Call& call) {
  decltype(call()) result;
  try {
    const nb::gil_scoped_release unlocked;
    result = call();
  } catch (const std::exception&) {
    host.rethrow_interruption();
    throw;
  }
  host.rethrow_interruption();
  return result;
}

// Returns the result, which is None when it went to a file, the report as JSON, and the check.
nb::tuple simplify(nb::handle model, const OptionalPath& data_folder, const OptionalPath& output,
                   const nb::dict& arguments, bool wants_metrics) {
  PythonHost host;
  Job job = job_from(arguments);
  job.presentation.quiet = !wants_metrics;
  job.extensions = read_extensions(arguments);
  ModelInput input = read_input(model, data_folder);
  nb::object simplified = nb::none();
  const auto take = [&](ModelParts parts) {
    const nb::gil_scoped_acquire gil;
    input = {};  // So that each weight is freed once it is in the result.
    simplified = assemble(std::move(parts));
  };
  const ResultTarget target = output ? ResultTarget(*output) : ResultTarget(take);
  auto [report, title, profile] = without_gil(host, [&] { return run_simplify(std::move(job), input, target, host); });
  if (!profile.empty()) nb::print(nb::str(profile.c_str()), nb::str(""));
  return nb::make_tuple(simplified, to_json(report), report.check ? nb::object(to_python(*report.check)) : nb::none());
}

nb::object load_whole(const std::filesystem::path& path) {
  return assemble(without_gil(PythonHost(), [&] { return take_apart(read_model(path).model); }));
}

// Calls with the options that these arguments make.
template <class Call>
auto with_options(const nb::dict& arguments, const Call& call) {
  PythonHost host;
  Job job = job_from(arguments);
  return without_gil(host, [&] { return call(prepare(job, host)); });
}

std::string inspect(nb::handle model, const nb::dict& arguments) {
  const ModelInput input = read_input(model, {});
  PythonHost host;
  Job job = job_from(arguments);
  return without_gil(host, [&] { return to_json(run_info(std::move(job), input, host)); });
}

// As text with a limit, else as JSON.
std::string diff(nb::handle original, nb::handle other, std::optional<size_t> limit) {
  const ModelInput a = read_input(original, {}), b = read_input(other, {});
  return with_options({}, [&](const Options& options) {
    const GraphDiff found = diff_models(a, b, options);
    return limit ? format_diff(found, *limit) : to_json(found);
  });
}

std::string table(nb::handle original, nb::handle other, bool is_terminal) {
  const ModelInput a = read_input(original, {}), b = read_input(other, {});
  return with_options({}, [&](const Options& options) {
    return format_table({inspect_model(a, options).summary, inspect_model(b, options).summary},
                        is_terminal && wants_colour());
  });
}

nb::bytes annotate(nb::handle model, std::string_view prefix) {
  const ModelInput input = read_input(model, {});
  const std::string bytes =
      with_options({}, [&](const Options& options) { return annotate_model(input, prefix, options); });
  return nb::bytes(bytes.data(), bytes.size());
}

nb::tuple check(nb::handle original, nb::handle other, const OptionalPath& data_folder, const nb::dict& arguments) {
  PythonHost host;
  const ModelInput a = read_input(original, data_folder), b = read_input(other, data_folder);
  Job job = job_from(arguments);
  return to_python(without_gil(host, [&] { return run_check(std::move(job), a, b, host); }));
}

template <auto kStep>
auto take_step(nb::handle model, const OptionalPath& data_folder, const nb::dict& arguments) {
  const ModelInput input = read_input(model, data_folder);
  return with_options(arguments, [&](const Options& options) { return kStep(input, options); });
}

template <auto kStep>
nb::bytes model_after(nb::handle model, const OptionalPath& data_folder, const nb::dict& arguments) {
  return to_bytes(take_step<kStep>(model, data_folder, arguments));
}

nb::list shape_values(nb::handle model, const OptionalPath& data_folder, const nb::dict& arguments) {
  nb::list rows;
  for (const auto& [name, dims, elements] : take_step<evaluate_shape_values>(model, data_folder, arguments))
    rows.append(nb::make_tuple(to_bytes(name), dims, elements));
  return rows;
}

// The fields of each Rule.
nb::list rules() {
  nb::list rows;
  for (const auto& [name, family, tier, summary, onnxsim_names, rounds, fuses_op] : list_rules())
    rows.append(nb::make_tuple(name, family, tier, summary, onnxsim_names, rounds, fuses_op));
  return rows;
}

}  // namespace
}  // namespace onnxtrim

NB_MODULE(_core, module) {
  nanobind::register_exception_translator(onnxtrim::translate_error);
  module.attr("version") = onnxtrim::version();
  module.def("simplify", onnxtrim::simplify, nanobind::arg("model"), nanobind::arg("data_folder").none(),
             nanobind::arg("output").none(), nanobind::arg("arguments"), nanobind::arg("wants_metrics"));
  module.def("load_whole", onnxtrim::load_whole);
  module.def("options", onnxtrim::describe_options);
  module.def("rules", onnxtrim::rules);
  module.def("check", onnxtrim::check, nanobind::arg("original"), nanobind::arg("other"),
             nanobind::arg("data_folder").none(), nanobind::arg("arguments"));
  module.def("inspect", onnxtrim::inspect);
  module.def("diff", onnxtrim::diff, nanobind::arg("original"), nanobind::arg("other"), nanobind::arg("limit").none());
  module.def("table", onnxtrim::table);
  module.def("annotate", onnxtrim::annotate);
  const auto define_step = [&](const char* name, auto* step) {
    module.def(name, step, nanobind::arg("model"), nanobind::arg("data_folder").none(), nanobind::arg("arguments"));
  };
  define_step("infer_shapes", onnxtrim::model_after<onnxtrim::infer_shapes>);
  define_step("evaluate_shape_values", onnxtrim::shape_values);
  define_step("fold_constants", onnxtrim::model_after<onnxtrim::fold_constants>);
  module.def("run_command", onnxtrim::run_command);
  onnxtrim::define_operator_table(module);
}
