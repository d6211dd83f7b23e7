#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "onnxtrim/executor.h"
#include "onnxtrim/model_input.h"
#include "onnxtrim/options.h"

namespace onnxtrim {

enum class InputFill : std::uint8_t { Random, Ones, Zeros, Arange };

struct InputData {
  std::string name;                 // Empty for the model's only input.
  std::vector<HostTensor> tensors;  // A tensor alone, or the elements of a sequence or optional.
};

// What the check is about to do, as in "Running the original". The count is of runs or of pieces, and 0 of 0 if there
// is none.
struct CheckProgress {
  std::string step;
  int64_t done = 0, total = 0;
};

struct CheckOptions {
  int runs = 0;
  std::vector<InputShape> input_shapes;
  std::vector<InputData> input_data;
  InputFill fill = InputFill::Random;
  // With either, a number passes only if |new - old| <= atol + rtol * |old|. Without, the limit follows the model.
  std::optional<double> rtol, atol;
  // Not owned. It runs the models when there is no runtime, and is not trusted to fold constants.
  Executor* reference = nullptr;
  OptionSpelling spell = spell_as_flag;
  bool layers = false;  // Also pairs the inner tensors, and measures the error in each.
  // A model whose weights take more bytes is run in pieces. Without it, the limit follows the machine's memory.
  std::optional<int64_t> memory_limit;
  std::function<void(const CheckProgress&)> on_progress;  // It is called on the caller's thread.
};

enum class Verdict : std::uint8_t {
  Passed,
  Failed,
  Undecided,  // The original did not run, or its outputs are too unsteady to compare.
};

struct OutputError {
  std::string name;
  double largest_error = 0;  // Absolute. Infinite where shapes, types, strings or NaNs differ.
  bool passed = true;
};

// The first rewrite after which the check fails.
struct Culprit {
  std::string rule, node;
};

// A tensor of the original against its counterpart, over all runs.
struct LayerError {
  std::string name, other_name;
  std::string op_type, node;  // What computes it in the original.
  double cosine = 1;
  double relative_error = 0;  // |new - old| / |old|, in Euclidean lengths, over the elements that are finite in both.
  double largest_error = 0;   // Absolute, over the same elements.
  int64_t lost_elements = 0;  // The others, where they differ: an infinity for a number, say.
  bool is_paired_by_name = true;
  bool jumps = false;  // The error is far above that of the tensors which it is computed from.
};

struct LayerComparison {
  std::vector<LayerError> layers;    // In the original's order.
  std::optional<size_t> first_jump;  // A place in `layers`.
  int64_t unpaired = 0;              // The original's float tensors that have no counterpart.
};

// All its text is printable UTF-8.
struct CheckReport {
  Verdict verdict = Verdict::Undecided;
  std::string reason;             // Why it did not pass.
  std::vector<std::string> runs;  // The inputs' shapes in each.
  std::vector<OutputError> outputs;
  std::vector<Culprit> culprits;  // Each was found with the rules of those before it skipped.
  std::vector<std::string> notes;
  std::string remedy;  // The option that skips the culprits, as the caller spells it.
  std::optional<LayerComparison> layers;
};

// Compares two models' interfaces, and their outputs on the same inputs.
// Throws Error for a model that cannot be read, and for options that do not fit it.
CheckReport check_models(const ModelInput& original, const ModelInput& other, const CheckOptions& options,
                         Executor* executor, const std::function<bool()>& should_cancel = {});

// Lines of plain text.
std::string format_check(const CheckReport& report);
std::string to_json(const CheckReport& report);

}  // namespace onnxtrim
