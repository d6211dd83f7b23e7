#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <unordered_map>

#include "check/judge.h"
#include "check/runner.h"

// Holding a model against an original that has another floating-point type.
namespace onnxtrim {

// An element may be off by this share of its tensor's largest magnitude.
constexpr double kConvertedShareOfPeak = 0.03;

// Runs a model with its float16 values truly rounded. It takes and gives tensors in the original's types.
class ConvertedRunner {
 public:
  // The file itself must load too. Both calls throw RuntimeRefusal.
  ConvertedRunner(const Model& model, const std::filesystem::path& file, const RunContext& runtime);
  Outputs run(Feeds feeds, const Outputs& expected);

 private:
  std::unordered_map<std::string, ElementType> input_types_;
  std::optional<Runner> runner_;
};

// The output that is farthest from the original's.
struct Drift {
  std::string output;
  double share_of_peak = 0;
  bool overflows = false;  // It has infinities or NaN that the original lacks.

  void add(const std::string& name, const OutputTensors& expected, const OutputTensors& found);
  std::string describe() const;
};

}  // namespace onnxtrim
