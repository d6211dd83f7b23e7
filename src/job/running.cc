#include "job/running.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "api/batch.h"
#include "api/stand_in.h"
#include "base/fail.h"
#include "ir/writable.h"
#include "job/environment.h"
#include "job/option.h"
#include "job/pages.h"
#include "job/side_outputs.h"
#include "onnx/other_formats.h"
#include "onnx/reader.h"
#include "onnx/writer.h"
#include "tensor/npy.h"

namespace onnxtrim {
namespace {

namespace fs = std::filesystem;

Runtime* runtime_of(Host& host, const RuntimeSettings& settings) {
  Runtime* runtime = host.runtime(settings);
  for (const auto& [name, options] : settings.providers) {
    if (name == kCpuProvider) continue;
    const auto available = runtime != nullptr ? runtime->providers() : std::vector<std::string>{kCpuProvider};
    if (std::ranges::count(available, name) == 0)
      fail(ErrorKind::InvalidOption, "there is no provider '{}' here, only {}", name, fmt::join(available, ", "));
  }
  return runtime;
}

// The runtime reads no text.
Runtime::Source binary_source(const fs::path& path, const Options& options) {
  if (!names_onnx_text(path)) return path;
  Model model = read_model(path, options.should_cancel).model;
  make_writable(model);
  return serialize_model(model, options.should_cancel);
}

Report simplify_optimized(const Job& job, const ModelInput& input, const ResultTarget& target,
                          const ReportOptions& wanted) {
  auto* runtime = dynamic_cast<Runtime*>(job.options.executor);
  if (runtime == nullptr || !runtime->can_optimize()) {
    fail(ErrorKind::InvalidOption, "{} needs the command, with ONNX Runtime",
         job.options.spell("--enable-onnxruntime-optimization"));
  }
  const auto& path = std::get<fs::path>(input);
  const auto optimize = [&](const fs::path& stand_in) {
    runtime->optimize(binary_source(path, job.options), stand_in);
  };
  return simplify_stand_in(path, optimize, std::get<fs::path>(target), job.options, job.check, wanted);
}

Report simplify_into(const Job& job, const ModelInput& input, const ResultTarget& target, const ReportOptions& wanted) {
  if (job.optimizes_in_runtime) return simplify_optimized(job, input, target, wanted);
  if (const auto* path = std::get_if<fs::path>(&target))
    return simplify_in_batch(input, *path, job.memo, job.options, job.check, wanted);
  if (const auto* take = std::get_if<std::function<void(ModelParts)>>(&target))
    return simplify_to_parts(input, *take, job.options, job.check, wanted);
  Simplified result = simplify_to_bytes(input, job.options, job.check, wanted);
  *std::get<std::string*>(target) = std::move(result.bytes);
  return std::move(result.report);
}

// The runtime ran a relabelled copy then, but its users load the file.
void fail_if_only_other_is_too_new(const ModelInput& original, const ModelInput& other, const Options& options,
                                   CheckReport& report) {
  const auto* runtime = dynamic_cast<const Runtime*>(options.executor);
  if (report.verdict != Verdict::Passed || runtime == nullptr || runtime->newest_ir_version() == kInt64Max) return;
  const auto version_of = [&](const ModelInput& input) {
    return read_model(input, options.should_cancel).model.ir_version;
  };
  const int64_t newest = runtime->newest_ir_version(), version = version_of(other);
  if (version <= newest || version_of(original) > newest) return;
  report.verdict = Verdict::Failed;
  report.reason =
      fmt::format("the second model has IR version {}, and the runtime loads only up to {}", version, newest);
}

}  // namespace

const Options& prepare(Job& job, Host& host) {
  job.extensions.operators = host.custom_operators(job.imports_schemas);
  std::ranges::transform(job.rule_files, std::back_inserter(job.extensions.rules), read_rewrite_rules);
  for (auto& [name, value] : job.options.input_values) {
    if (const auto* text = std::get_if<std::string>(&value); text != nullptr && text->ends_with(".npy"))
      value = read_npy(*text);
  }
  if (job.runs_the_model()) {
    job.check.reference = host.reference();
    for (const auto& [name, path] : job.check_files) job.check.input_data.push_back({name, {read_npy(path)}});
  }
  job.options.extensions = &job.extensions;
  job.options.executor = runtime_of(host, job.runtime);
  job.options.should_cancel = [&host] { return host.should_cancel(); };
  return job.options;
}

JobResult run_simplify(Job job, const ModelInput& input, const ResultTarget& target, Host& host) {
  const auto* output_path = std::get_if<fs::path>(&target);
  JobResult result{.title = title_of(input)};
  apply_environment(job.options, job.gemm_backend);
  apply_environment(job.profile);
  require_safe_side_outputs(job, input, output_path != nullptr ? *output_path : fs::path());
  Profiling profiling(job.profile);
  job.options.profiler = profiling.profiler();
  job.runtime.traces = profiling.runtime_traces();
  prepare(job, host);
  ReportOptions wanted = report_options_for(job.presentation);
  wanted.on_stage = job.on_stage;
  // Once the result is in place, the run ends as if nobody had tried to cancel it.
  bool is_published = false;
  wanted.before_publishing = [&] {
    is_published = true;
    host.answer_promptly();
  };
  result.report = simplify_into(job, input, target, wanted);
  if (!is_published) stop_if_cancelled_by_now(host);
  if (output_path == nullptr && job.options.external_data_threshold)
    warn_of_idle(job, *find_option("--external-data-threshold"), "the result goes to no file");
  std::vector<std::string>& notes = result.report.notes;
  std::ranges::transform(job.warnings, std::inserter(notes, notes.begin()),
                         [](const OptionWarning& warning) { return warning.text + '.'; });
  result.report.invocation = invocation_of(job, input, output_path != nullptr ? *output_path : fs::path());
  if (!job.presentation.page.empty()) write_text_file(job.presentation.page, to_html(result.report, result.title));
  result.profile = profiling.finish();
  return result;
}

ModelInfo run_info(Job job, const ModelInput& input, Host& host) {
  const Presentation& shown = job.presentation;
  require_safe_side_outputs(job, input, {});
  ModelInfo info =
      inspect_model(input, prepare(job, host), {shown.tensor_patterns, shown.draws || !shown.page.empty()});
  stop_if_cancelled_by_now(host);
  if (!shown.page.empty()) write_text_file(shown.page, to_html(info, invocation_of(job, input)));
  return info;
}

GraphDiff run_diff(Job job, const ModelInput& a, const ModelInput& b, Host& host) {
  for (const ModelInput* model : {&a, &b}) require_safe_side_outputs(job, *model, {});
  GraphDiff diff = diff_models(a, b, prepare(job, host));
  stop_if_cancelled_by_now(host);
  // A check that follows writes the page, with its verdict.
  if (!job.presentation.page.empty() && job.check.runs == 0) write_comparison_page(job, a, b, std::nullopt);
  return diff;
}

CheckReport run_check(Job job, const ModelInput& original, const ModelInput& other, Host& host) {
  for (const ModelInput* model : {&original, &other}) require_safe_side_outputs(job, *model, {});
  const Options& options = prepare(job, host);
  CheckReport report = check_models(original, other, job.check, options.executor, options.should_cancel);
  fail_if_only_other_is_too_new(original, other, options, report);
  stop_if_cancelled_by_now(host);
  if (!job.presentation.page.empty()) write_comparison_page(job, original, other, report);
  return report;
}

}  // namespace onnxtrim
