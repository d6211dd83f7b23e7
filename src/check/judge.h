#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "check/comparison.h"
#include "check/runner.h"

namespace onnxtrim {

using OutputsByTrial = std::map<size_t, Outputs>;

struct Mismatch {
  size_t trial = 0;
  std::string output, text;
  bool is_certain = true;    // Rounding alone does not upset that output in the original.
  std::string inner_tensor;  // Describes what `output` stands for, if that is no output of the model.
};

struct Findings {
  std::vector<Mismatch> mismatches;                                // The certain ones first.
  std::map<size_t, std::map<std::string, double>> largest_errors;  // By trial and output.
  bool needed_noise = false;

  bool passes() const { return mismatches.empty(); }
  bool fails() const { return !passes() && mismatches[0].is_certain; }
};

// Whether to go on measuring noise when the first sample of it is far below an error. A tie may take several to show.
enum class Patience : uint8_t { Little, Full };

// Holds outputs against an original's. Where they differ, it measures how far rounding alone moves the original.
class Judge {
 public:
  // The inputs that are called `exact` are never nudged.
  Judge(LoadModel original, std::vector<std::string> output_names, Tolerance tolerance, RunContext runtime,
        std::set<std::string> exact = {});

  // `plain` is what the original gives, if that is not what is expected.
  void expect(size_t trial, Feeds feeds, Outputs expected, Outputs plain = {});
  const Feeds& feeds(size_t trial) const { return cases_.at(trial).feeds; }
  const Outputs& expected(size_t trial) const { return cases_.at(trial).expected; }
  Findings judge(const OutputsByTrial& found, Patience patience);

 private:
  struct Case {
    Feeds feeds;
    Outputs expected, plain;
    int nudges = 0;
    std::map<std::string, Noise> noise;
  };
  void compare_trial(size_t trial, const Outputs& found, Findings& findings);
  bool is_beyond_doubt(const Findings& findings);
  void measure_noise(const std::set<size_t>& trials);

  LoadModel original_;
  std::vector<std::string> output_names_;
  Tolerance tolerance_;
  RunContext runtime_;
  std::set<std::string> exact_;
  std::map<size_t, Case> cases_;
  uint32_t seed_ = 0;
};

}  // namespace onnxtrim
