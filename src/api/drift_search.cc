#include "api/drift_search.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <filesystem>
#include <optional>

#include "base/stage.h"
#include "check/numeric_check.h"
#include "infer/size_probe.h"
#include "ir/writable.h"
#include "onnx/writer.h"

namespace onnxtrim {
namespace {

// It is below what the check allows, since other inputs move the outputs by other amounts.
constexpr double kAimedShareOfPeak = 0.02;
constexpr double kNearlyAsGood = 1.25;
constexpr std::array kStretchSteps = {0.5, 0.25, 0.125};

class DriftSearch {
 public:
  DriftSearch(const Model& model, const Peaks& peaks, const Options& options, const CheckOptions& inputs)
      : peaks_(peaks),
        options_(options),
        file_(scratch_.path() / "model.onnx"),
        check_({.load = [this] { return load(); }, .file = file_, .is_converted = true}, inputs, options.executor,
               options.should_cancel) {
    write_model(model, file_, {}, {.should_cancel = options.should_cancel});
  }

  DriftFindings run() {
    const CheckReport report = check_.check(converted({}));
    if (report.outputs.empty()) return {.failure = report.reason};
    best_.drift = check_.drift();
    const double plain = best_.drift.share_of_peak;
    // No stretch rules out that two close scores change places.
    if (plain <= kAimedShareOfPeak || (std::isinf(plain) && !best_.drift.overflows)) return best_;

    // The weights and the inputs are still rounded then, so the rest of the error cannot be helped.
    goal_ = plain > kConvertedShareOfPeak ? std::max(kConvertedShareOfPeak, plain / 2) : plain / 2;
    if (!attempt({0, 1})) return best_;
    const double least = best_.drift.share_of_peak;
    goal_ = std::max(kAimedShareOfPeak, least <= kConvertedShareOfPeak ? least : kNearlyAsGood * least);
    for (const double step : kStretchSteps) attempt({0, best_.kept.end - step});
    for (const double step : kStretchSteps) attempt({best_.kept.begin + step, best_.kept.end});
    return best_;
  }

 private:
  Model load() const { return load_file(file_, options_.should_cancel); }

  Model converted(Stretch kept) const {
    Model model = load();
    {
      const SizeProbe analysed(model, false, options_.should_cancel);
      const TypeGroups groups(model, ElementType::Float, ElementType::Float16);
      retype(model, groups, plan_float16(groups, peaks_, kept, options_).retyping);
      drop_idle_casts(model);
    }
    make_writable(model);
    return model;
  }

  bool attempt(Stretch kept) {
    if (kept.begin >= kept.end) return false;
    const std::optional<Drift> drift = check_.drift_of(converted(kept));
    if (!drift || std::isinf(drift->share_of_peak) || drift->share_of_peak > goal_) return false;
    best_ = {kept, *drift};
    return true;
  }

  const Peaks& peaks_;
  const Options& options_;
  ScratchFolder scratch_;
  std::filesystem::path file_;
  NumericCheck check_;
  double goal_ = 0;
  DriftFindings best_;
};

}  // namespace

DriftFindings search_drift(const Model& model, const Peaks& peaks, const Options& options, const CheckOptions& inputs) {
  const Stage stage(options.profiler, "Compare");
  return DriftSearch(model, peaks, options, inputs).run();
}

}  // namespace onnxtrim
