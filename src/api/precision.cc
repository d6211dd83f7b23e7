// --dtype: measuring the tensors, converting (src/edit/precision), and telling how far the outputs moved.
#include "api/precision.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "api/drift_search.h"
#include "base/fail.h"
#include "base/missing_runtime.h"
#include "base/stage.h"
#include "check/inner_tensors.h"
#include "edit/interface/listed_initializers.h"
#include "edit/precision/hazards.h"
#include "inspect/precision_notes.h"
#include "ir/writable.h"
#include "onnx/schemas.h"
#include "tensor/arithmetic.h"
#include "tensor/host_conversion.h"

namespace onnxtrim {
namespace {

// The check's third run has the largest numbers.
constexpr int kMeasuringRuns = 3;

class PrecisionChange {
 public:
  PrecisionChange(Model& model, const Options& options, const CheckOptions& check)
      : model_(model), options_(options), inputs_(check), is_checked_later_(check.runs > 0) {
    const auto is_made_up = [](Value input) { return !has_default(input); };
    const bool is_all_given = std::ssize(check.input_data) >= std::ranges::count_if(model.graph->inputs, is_made_up);
    inputs_.runs = std::max(check.runs, is_all_given ? 1 : kMeasuringRuns);
  }

  std::vector<std::string> run() {
    widen(model_, ElementType::BFloat16, options_);
    if (options_.precision.dtype == FloatType::Float32) {
      widen(model_, ElementType::Float16, options_);
      finish();
    } else {
      finish();
      narrow();
    }
    return std::move(notes_);
  }

 private:
  void finish() {
    drop_idle_casts(model_);
    if (!options_.initializers_as_constants) store_constants_as_nodes(model_);
    make_writable(model_);
    complete_types(model_);
  }

  void narrow() {
    require_kept_nodes();
    const TypeGroups groups(model_, ElementType::Float, ElementType::Float16);
    if (groups.all.empty()) return;
    const Peaks peaks = measure();
    const DriftFindings findings = peaks.empty() ? DriftFindings() : search_drift(model_, peaks, options_, inputs_);
    const HalfPlan plan = plan_float16(groups, peaks, findings.kept, options_);
    std::ranges::move(notes_on_float16(groups, plan, options_), std::back_inserter(notes_));
    retype(model_, groups, plan.retyping);
    finish();
    if (!peaks.empty() && !is_checked_later_) note_drift(findings);
  }

  // An operator that the model lacks is no mistake, since one list may serve many models.
  void require_kept_nodes() const {
    for (const std::string& name : options_.precision.kept) {
      const auto has_name = [&](Node node) { return answers_to(node, name); };
      if (is_standard_op("", name, kNewestOpset) || std::ranges::any_of(nodes_within(model_.graph), has_name)) continue;
      fail(ErrorKind::InvalidOption, "{}: the simplified model has no node, result or operator '{}'",
           options_.spell("--keep-float32"), name);
    }
  }

  Peaks measure() {
    const auto give_up = [&](const std::string& reason) {
      notes_.push_back(fmt::format("No ranges were measured, so a tensor may overflow float16 unnoticed: {}.", reason));
      return Peaks();
    };
    if (!options_.precision.measures_ranges) return give_up(options_.spell("--no-measure-ranges") + " is on");
    if (options_.executor == nullptr || !options_.executor->is_available())
      return give_up(fmt::format("measuring needs {}", missing_runtime(options_.executor)));
    const Stage stage(options_.profiler, "Measure");
    Peaks peaks;
    const auto record = [&](std::string_view name, const HostTensor& tensor) {
      const Tensor data = from_host(tensor);
      if (data.count() == 0) return;
      double& peak = peaks[std::string(name)];
      peak = std::max(peak, largest_finite_magnitude(data));
    };
    try {
      visit_inner_tensors(model_, inputs_, run_context(inputs_, options_.executor, options_.should_cancel), record);
    } catch (const RuntimeRefusal& refusal) {
      return give_up(fmt::format("the model does not run: {}", refusal.what()));
    }
    if (inputs_.input_data.empty()) {
      notes_.push_back(fmt::format("The ranges were measured on made-up inputs; {} gives real ones.",
                                   options_.spell("--input-data-path")));
    }
    return peaks;
  }

  void note_drift(const DriftFindings& findings) {
    notes_.push_back(findings.failure.empty()
                         ? findings.drift.describe()
                         : fmt::format("The outputs could not be compared: {}.", findings.failure));
    if (findings.drift.share_of_peak > kConvertedShareOfPeak) notes_.push_back(advice_on_drift(options_));
  }

  Model& model_;
  const Options& options_;
  CheckOptions inputs_;
  bool is_checked_later_;  // Then the check tells how far the outputs moved.
  std::vector<std::string> notes_;
};

}  // namespace

std::vector<std::string> convert_precision(Model& model, const Options& options, const CheckOptions& check) {
  const Stage stage(options.profiler, "Convert");
  complete_types(model);
  return PrecisionChange(model, options, check).run();
}

}  // namespace onnxtrim
