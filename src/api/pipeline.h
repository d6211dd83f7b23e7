#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "ir/model.h"
#include "onnxtrim/options.h"

namespace onnxtrim {

struct PipelineLog {
  std::vector<std::pair<std::string, int64_t>> rules_fired;  // By name.
  std::vector<std::string> notes;                            // Printable lines for the user.
};

// Everything between reading and writing. It leaves the model writable.
PipelineLog run_pipeline(Model& model, const Options& options);

}  // namespace onnxtrim
