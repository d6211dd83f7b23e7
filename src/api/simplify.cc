#include "onnxtrim/simplify.h"

#include <utility>

#include "api/check.h"
#include "api/pipeline.h"
#include "api/reporter.h"
#include "base/fail.h"
#include "base/stage.h"
#include "onnx/encoder.h"
#include "onnx/reader.h"
#include "onnx/validation.h"
#include "onnx/writer.h"

namespace onnxtrim {
namespace {

void enter(std::string_view stage, const ReportOptions& wanted) {
  if (wanted.on_stage) wanted.on_stage(stage);
}

LoadedModel read_input(const ModelInput& input, const Options& options, const ReportOptions& wanted) {
  enter("Reading", wanted);
  const Stage stage(options.profiler, "Read");
  return read_model(input, options.should_cancel);
}

Report simplify_in_place(LoadedModel& loaded, const ModelInput& input, const Options& options,
                         const CheckOptions& check, const ReportOptions& wanted) {
  enter("Rewriting", wanted);
  Report report{.before = {.size = loaded.size}};
  Reporter reporter(loaded.model, options, wanted, report);
  PipelineLog log = run_pipeline(loaded.model, options, kInt64Max, &reporter);
  if (check.runs != 0) {
    enter("Checking", wanted);
    const Stage stage(options.profiler, "Check");
    report.check = check_result(input, loaded.model, options, check);
  }
  report.rules_fired = std::move(log.rules_fired);
  for (const std::string& note : log.notes) report.notes.push_back(printable(note));
  return report;
}

void finish(Validation& validation, const ModelInput& input, const Options& options) {
  validation.require_no_new_fault([&] { return read_model(input, options.should_cancel).model; });
}

}  // namespace

Report simplify_to_file(const ModelInput& input, const std::filesystem::path& output, const Options& options,
                        const CheckOptions& check, const ReportOptions& wanted) {
  const Stage whole(options.profiler, "Simplify");
  LoadedModel loaded = read_input(input, options, wanted);
  require_valid_output(output, loaded.files);
  Report report = simplify_in_place(loaded, input, options, check, wanted);
  if (report.check && report.check->verdict != Verdict::Passed && replaces_input(output, loaded.files)) {
    report.after.size = encode_model(loaded.model).size();
    report.notes.emplace_back(
        "Nothing was written: a result that has not passed the check does not replace its input.");
    return report;
  }

  enter("Writing", wanted);
  const Stage stage(options.profiler, "Write");
  Validation validation(loaded.model);
  const WrittenFiles written = write_model(loaded.model, output, loaded.files,
                                           {.external_data = options.save_as_external_data,
                                            .should_cancel = options.should_cancel,
                                            .approve = [&] { finish(validation, input, options); }});
  report.after.size = written.size;
  if (!written.data.empty()) {
    report.notes.push_back(printable(fmt::format("The weights are in '{}'.", written.data.string())));
  }
  return report;
}

Simplified simplify_to_bytes(const ModelInput& input, const Options& options, const CheckOptions& check,
                             const ReportOptions& wanted) {
  if (options.save_as_external_data) fail(ErrorKind::InvalidOption, "saving as external data needs an output path");
  const Stage whole(options.profiler, "Simplify");
  LoadedModel loaded = read_input(input, options, wanted);
  Simplified result{.report = simplify_in_place(loaded, input, options, check, wanted)};

  enter("Writing", wanted);
  const Stage stage(options.profiler, "Write");
  Validation validation(loaded.model);
  result.bytes = serialize_model(loaded.model, options.should_cancel);
  finish(validation, input, options);
  for (const auto& file : loaded.files.opened) file->require_unchanged();
  result.report.after.size = std::ssize(result.bytes);
  return result;
}

}  // namespace onnxtrim
