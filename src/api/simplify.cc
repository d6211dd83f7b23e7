#include "onnxtrim/simplify.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "api/batch.h"
#include "api/check.h"
#include "api/drawing.h"
#include "api/missed_fusions.h"
#include "api/parts.h"
#include "api/pipeline.h"
#include "api/reporter.h"
#include "api/stand_in.h"
#include "base/fail.h"
#include "base/heap.h"
#include "base/stage.h"
#include "check/runner.h"
#include "inspect/wording.h"
#include "onnx/encoder.h"
#include "onnx/reader.h"
#include "onnx/validation.h"
#include "onnx/writer.h"
#include "target/choice.h"

namespace onnxtrim {
namespace {

void enter(std::string_view stage, const ReportOptions& wanted) {
  if (wanted.on_stage) wanted.on_stage(stage);
}

LoadedModel read_input(const ModelInput& input, const Options& options, const ReportOptions& wanted) {
  let_heap_reuse_buffers();
  enter("Reading", wanted);
  const Stage stage(options.profiler, "Read");
  return read_model(input, options.should_cancel);
}

Report rewrite(LoadedModel& loaded, const ModelInput& input, const Options& options, const CheckOptions& check,
               const ReportOptions& wanted) {
  enter("Rewriting", wanted);
  Report report{.before = {.size = loaded.size}};
  const Target target = chosen_target(options);
  Reporter reporter(loaded.model, options, target, wanted, report);
  PipelineLog log = run_pipeline(loaded.model, input, options, target, kInt64Max, &reporter, check);
  if (report.target) require_demands_met(*report.target);
  if (report.obstacles) add_missed_fusions(loaded.model, input, options, *report.obstacles);
  if (wanted.drawing)
    report.drawn_before = draw_input(input, options, DrawnState::AsRead, report.before.metrics.example_sizes);
  report.rules_fired = std::move(log.rules_fired);
  for (const std::string& note : log.notes) report.notes.push_back(printable(note));
  return report;
}

Report simplify_in_memory(LoadedModel& loaded, const ModelInput& input, const Options& options,
                          const CheckOptions& check, const ReportOptions& wanted) {
  Report report = rewrite(loaded, input, options, check, wanted);
  if (check.runs != 0) {
    enter("Checking", wanted);
    const Stage stage(options.profiler, "Check");
    report.check = check_result(input, loaded.model, options, check);
  }
  return report;
}

void finish(Validation& validation, const ModelInput& input, const Options& options) {
  validation.require_no_new_fault([&] { return read_model(input, options.should_cancel).model; });
}

std::string quote_files(const std::vector<std::filesystem::path>& files) {
  constexpr size_t kMostShown = 4;
  std::vector<std::string> names;
  for (const std::filesystem::path& file : files) names.push_back(fmt::format("'{}'", file.string()));
  return printable(listed(std::move(names), kMostShown));
}

void note_data_files(const WrittenFiles& written, Report& report) {
  if (!written.data.empty()) report.notes.push_back(fmt::format("The weights are in {}.", quote_files(written.data)));
  if (written.left_over.empty()) return;
  report.notes.push_back(fmt::format("{} can be deleted, unless you keep a copy of the earlier model elsewhere.",
                                     quote_files(written.left_over)));
}

Report simplify_and_write(LoadedModel& loaded, const ModelInput& input, const std::filesystem::path& output,
                          const Options& options, const CheckOptions& check, const ReportOptions& wanted,
                          const std::shared_ptr<DataFileMemo>& memo = {}) {
  require_valid_output(output, loaded.files);
  Report report = rewrite(loaded, input, options, check, wanted);
  WriteOptions writing{.external_data = options.save_as_external_data,
                       .should_cancel = options.should_cancel,
                       .largest_file = std::min(options.external_data_threshold.value_or(kInt64Max), kLargestMessage)};
  if (memo) writing.memo = memo;
  std::optional<StagedModel> staged;
  if (check.runs != 0) {
    enter("Checking", wanted);
    const Stage stage(options.profiler, "Check");
    staged.emplace(loaded.model, output, loaded.files, writing);
    report.check = check_result(input, loaded.model, options, check, staged->preview());
    if (report.check->verdict != Verdict::Passed && replaces_input(output, loaded.files)) {
      report.after.size = staged->size();
      report.notes.emplace_back(
          "Nothing was written: a result that has not passed the check does not replace its input.");
      return report;
    }
  }

  enter("Writing", wanted);
  const Stage stage(options.profiler, "Write");
  Validation validation(loaded.model);
  if (!staged) staged.emplace(loaded.model, output, loaded.files, writing);
  finish(validation, input, options);
  if (wanted.before_publishing) wanted.before_publishing();
  const WrittenFiles written = staged->publish();
  report.after.size = written.size;
  note_data_files(written, report);
  if (options.save_as_external_data && written.data.empty())
    report.notes.push_back(options.spell("--save-as-external-data") + " changes nothing: no tensor is large enough.");
  return report;
}

void require_no_data_file(const Options& options) {
  if (options.save_as_external_data)
    fail(ErrorKind::InvalidOption, "{} needs an output path", options.spell("--save-as-external-data"));
}

}  // namespace

Report simplify_to_file(const ModelInput& input, const std::filesystem::path& output, const Options& options,
                        const CheckOptions& check, const ReportOptions& wanted) {
  return simplify_in_batch(input, output, nullptr, options, check, wanted);
}

Report simplify_in_batch(const ModelInput& input, const std::filesystem::path& output,
                         const std::shared_ptr<DataFileMemo>& memo, const Options& options, const CheckOptions& check,
                         const ReportOptions& wanted) {
  const Stage whole(options.profiler, "Simplify");
  LoadedModel loaded = read_input(input, options, wanted);
  return simplify_and_write(loaded, input, output, options, check, wanted, memo);
}

Report simplify_stand_in(const std::filesystem::path& input, const MakeStandIn& make,
                         const std::filesystem::path& output, const Options& options, const CheckOptions& check,
                         const ReportOptions& wanted) {
  const Stage whole(options.profiler, "Simplify");
  InputFiles files = read_input(input, options, wanted).files;
  require_valid_output(output, files);
  const ScratchFolder scratch;
  const std::filesystem::path stand_in = scratch.path() / "model.onnx";
  make(stand_in);
  LoadedModel loaded = read_input(stand_in, options, wanted);
  loaded.files = std::move(files);
  return simplify_and_write(loaded, stand_in, output, options, check, wanted);
}

Simplified simplify_to_bytes(const ModelInput& input, const Options& options, const CheckOptions& check,
                             const ReportOptions& wanted) {
  require_no_data_file(options);
  const Stage whole(options.profiler, "Simplify");
  LoadedModel loaded = read_input(input, options, wanted);
  Simplified result{.report = simplify_in_memory(loaded, input, options, check, wanted)};

  enter("Writing", wanted);
  const Stage stage(options.profiler, "Write");
  Validation validation(loaded.model);
  result.bytes = serialize_model(loaded.model, options.should_cancel);
  finish(validation, input, options);
  for (const auto& file : loaded.files.opened) file->require_unchanged();
  result.report.after.size = std::ssize(result.bytes);
  return result;
}

Report simplify_to_parts(const ModelInput& input, const std::function<void(ModelParts)>& take, const Options& options,
                         const CheckOptions& check, const ReportOptions& wanted) {
  require_no_data_file(options);
  const Stage whole(options.profiler, "Simplify");
  std::optional<LoadedModel> loaded = read_input(input, options, wanted);
  Report report = simplify_in_memory(*loaded, input, options, check, wanted);

  enter("Writing", wanted);
  const Stage stage(options.profiler, "Write");
  ModelParts parts;
  {
    Validation validation(loaded->model);
    report.after.size = encode_model(loaded->model).size();
    parts = take_apart(loaded->model);
    finish(validation, input, options);
  }
  const InputFiles files = std::move(loaded->files);
  loaded.reset();
  take(std::move(parts));
  for (const auto& file : files.opened) file->require_unchanged();
  return report;
}

}  // namespace onnxtrim
