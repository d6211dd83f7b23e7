#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "base/checked.h"
#include "edit/resize/resizing.h"
#include "ir/model.h"
#include "onnxtrim/check.h"
#include "onnxtrim/model_input.h"
#include "onnxtrim/options.h"
#include "rewrite/driver.h"
#include "target/target.h"

namespace onnxtrim {

class Reporter;

struct PipelineLog {
  std::vector<std::pair<std::string, int64_t>> rules_fired;  // By name.
  std::vector<std::string> notes;                            // Printable lines for the user.
  Change change_at_limit;
};

// The changes to inputs and outputs that the options ask for.
EditLog apply_edits(Model& model, const Options& options);

// Everything between reading and writing. It leaves the model writable. Where the target's opset turns out to be out of
// reach, it reads the model from `input` again and goes as far as it can. `check` describes the inputs for measuring.
PipelineLog run_pipeline(Model& model, const ModelInput& input, const Options& options, const Target& target,
                         int64_t most_changes = kInt64Max, Reporter* reporter = nullptr,
                         const CheckOptions& check = {});

}  // namespace onnxtrim
