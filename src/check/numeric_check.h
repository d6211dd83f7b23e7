#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "check/converted.h"
#include "check/judge.h"
#include "check/trials.h"
#include "edit/resize/resizing.h"

namespace onnxtrim {

struct Original {
  LoadModel load;
  std::filesystem::path file;  // Unless empty, it holds the same model.
  // Where that model's batch was changed, the samples are to get what they get at the old one.
  std::optional<Rebatching> rebatching;
  LoadModel load_at_old_batch;
  bool is_converted = false;  // The other model is meant to have another floating-point type.
};

// Holds other models against one original, with only one of them in the runtime at a time.
class NumericCheck {
 public:
  NumericCheck(Original original, CheckOptions options, Executor* executor, ShouldCancel should_cancel);

  // `model` is writable. `file`, unless empty, holds the same model, and is what is judged.
  CheckReport check(const Model& model, const std::filesystem::path& file = {});
  // After a failed check: whether this model passes on the inputs that showed the failure.
  bool passes_failed_trial(const Model& model);
  // After the check of a converted model.
  const Drift& drift() const { return drift_; }
  // The same for a further model, unless it does not run.
  std::optional<Drift> drift_of(const Model& model);

 private:
  struct Examination {
    Findings findings;
    bool went_stepwise = false;
  };
  std::string interface_fault(const Model& other) const;
  void record_original(CheckReport& report);
  // Throws RuntimeRefusal if the model does not run.
  Examination examine(const Model& model, std::filesystem::path file, const std::vector<size_t>& trials);
  OutputsByTrial run_converted(const Model& model, const std::filesystem::path& file,
                               const std::vector<size_t>& trials);
  void look_inside(const LoadModel& other, const OutputsByTrial& found, Examination& examination);
  void conclude(const Examination& examination, CheckReport& report);

  Original original_;
  CheckOptions options_;
  RunContext runtime_;
  std::vector<std::string> output_names_;
  std::set<std::string> misdeclared_;  // The outputs whose declared shape is wrong in the original already.
  Tolerance tolerance_;
  std::vector<InputSizes> sizes_;  // By trial.
  std::optional<Judge> judge_;
  bool outputs_hide_errors_ = false;  // As a class number does, or an empty list of detections.
  size_t failed_trial_ = 0;
  Drift drift_;
};

// The narrowest floating-point type that the model stores, takes or casts to.
ElementType coarsest_float(const Model& model);

}  // namespace onnxtrim
