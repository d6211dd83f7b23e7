#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "onnxtrim/executor.h"

namespace onnxtrim {

class Profiler;
struct Extensions;

// What the result says about its inner values.
enum class ValueInfo : std::uint8_t {
  None,
  Numeric,   // Types, numbers and unnamed dims.
  Symbolic,  // Also formulas such as `past + seq`.
};

// What to make of an initializer that is also listed as an input.
enum class ListedInitializers : std::uint8_t {
  Auto,    // Weights when most initializers are listed, else optional inputs.
  Inputs,  // They stay overridable.
  Weights,
};

struct InputShape {
  std::string name;           // Empty for the model's only input.
  std::vector<int64_t> dims;  // An entry of 0 or less leaves that dim alone.
};

struct DimValue {
  std::string name;
  int64_t size = 0;
};

// An input that becomes a constant.
struct InputValue {
  std::string name;
  std::variant<std::string, HostTensor> value;  // Text is its elements, separated by commas or spaces.
};

struct Renaming {
  std::string from, to;
};

// A fixed dim of an input that may have any size.
struct DynamicDim {
  std::string input;  // Empty for the model's only input.
  int64_t axis = 0;
  std::string name;
};

// An input or output that gets another element type, by its name in ONNX, such as "int32".
struct IoType {
  std::string name, type;
};

// How images will be fed to a model that takes them as floats in NCHW.
struct ImageFormat {
  std::vector<std::string> inputs;  // Without any, it is the one input that looks like an image.
  bool is_nhwc = false, is_uint8 = false;
  bool is_reversed = false;  // The channels come as BGR for RGB, or the other way round.
  // The model computes (x - mean) / scale. Each has one number, or one for each channel in the model's old order.
  std::vector<double> mean, scale;
};

enum class FloatType : std::uint8_t { Float16, Float32 };

// A change of the model's floating-point type, which follows the simplifying.
struct Precision {
  std::optional<FloatType> dtype;
  bool keeps_io_types = false;
  std::vector<std::string> kept;  // These stay float32: nodes, their results, or operators.
  bool measures_ranges = true;    // It takes an executor, and the inputs that CheckOptions describes.
};

constexpr int64_t kLatestOpset = -1;

// Words an option for a message. It gets a flag of the command with any values, as in "--value-info none", and returns
// what the caller would write instead, such as `value_info="none"`.
using OptionSpelling = std::string (*)(std::string_view usage);
inline std::string spell_as_flag(std::string_view usage) { return std::string(usage); }

struct Options {
  // Rules go by their own names or by onnxsim's.
  bool apply_rules = true;
  std::vector<std::string> skipped_rules;  // Unknown names are ignored.
  std::vector<std::string> extra_rules;    // Unknown names are an error.
  bool aggressive = false;
  bool fused_ops = true;
  bool exact = false;  // Only rewrites that do not change rounding.
  std::optional<int> most_rounds;

  // The target, unless empty: a built-in one's name, the path of a JSON file, or such a file's text.
  std::string converter;
  // These add to the target's limits, and it is an error if they cannot be met.
  std::vector<std::string> without;
  std::optional<int64_t> max_rank;

  bool fold_constants = true;
  // The largest result of a fold that may be stored although it frees less. Setting it lifts the limit on their total.
  std::optional<int64_t> tensor_size_threshold;
  bool initializers_as_constants = true;
  ListedInitializers listed_initializers = ListedInitializers::Auto;

  bool trust_dim_names = false;
  ValueInfo value_info = ValueInfo::Numeric;

  std::vector<InputShape> input_shapes;
  std::vector<DimValue> dim_values;
  std::vector<std::string> unused_outputs;
  bool inline_functions = false;
  std::vector<std::string> new_inputs, new_outputs;  // The model is cut at these values.
  std::vector<InputValue> input_values;
  std::vector<Renaming> renamings;  // Of inputs, outputs and dims.
  ImageFormat image;
  std::vector<IoType> io_types;
  bool int32_io = false;  // Inputs and outputs of int64 become int32.
  std::vector<DynamicDim> dynamic_dims;
  bool dynamic_batch = false;
  bool rederive_sizes = true;           // Without it, changing a fixed dim changes only what the input declares.
  std::optional<int64_t> target_opset;  // Of the default domain; it may be kLatestOpset.
  Precision precision;

  // Without it, the output keeps the input's layout for as long as it fits.
  bool save_as_external_data = false;
  std::optional<int64_t> external_data_threshold;  // A larger result gets external data.

  // Not owned. Without one, operators that we have no kernel for stay unfolded.
  Executor* executor = nullptr;
  // Not owned, and both may be null. See extensions.h and profiler.h.
  const Extensions* extensions = nullptr;
  Profiler* profiler = nullptr;
  // Polled often; when it returns true the run ends with ErrorKind::Cancelled.
  std::function<bool()> should_cancel;
  // For debugging onnxtrim: the whole graph is checked after every change, which takes quadratic time.
  bool verify_edits = false;
  OptionSpelling spell = spell_as_flag;
};

}  // namespace onnxtrim
