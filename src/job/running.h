#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <variant>

#include "api/parts.h"
#include "job/job.h"
#include "onnxtrim/report.h"

// Every front runs its jobs here, so an option means the same in each.
namespace onnxtrim {

// Reads the files that the job names, and adds what the host supplies. The options point into the job and the host.
const Options& prepare(Job& job, Host& host);

// A file, bytes, or a function that takes the parts.
using ResultTarget = std::variant<std::filesystem::path, std::string*, std::function<void(ModelParts)>>;

struct JobResult {
  Report report;
  std::string title;    // What the page calls the model.
  std::string profile;  // The summary, if there is one.
};

// Also writes the page and the traces. It throws for a file that cannot be read or written before any work is done.
// The job's warnings become the report's first notes.
JobResult run_simplify(Job job, const ModelInput& input, const ResultTarget& target, Host& host);
// These three write the page too.
ModelInfo run_info(Job job, const ModelInput& input, Host& host);
GraphDiff run_diff(Job job, const ModelInput& a, const ModelInput& b, Host& host);
CheckReport run_check(Job job, const ModelInput& original, const ModelInput& other, Host& host);

}  // namespace onnxtrim
