// The arguments that several commands have.

#include <algorithm>
#include <iterator>
#include <utility>

#include "api/option_syntax.h"
#include "cli/parser.h"

namespace onnxtrim {
namespace {

// Both the name and the path may hold colons, so the file is the longest tail that exists.
std::pair<std::string, std::filesystem::path> split_data_file(const std::string& text) {
  std::error_code ignored;
  if (std::filesystem::exists(text, ignored) || text.find(':') == std::string::npos) return {"", text};
  size_t colon = text.find(':');
  while (colon != text.rfind(':') && !std::filesystem::exists(text.substr(colon + 1), ignored))
    colon = text.find(':', colon + 1);
  return {text.substr(0, colon), text.substr(colon + 1)};
}

}  // namespace

void Parser::add_size_flags(Options& options) {
  words("--overwrite-input-shape", "SHAPE...", 1, kAnyNumber, "Fix inputs' shapes, as in images:1,3,224,224",
        [&](const Words& shapes) {
          std::ranges::transform(shapes, std::back_inserter(options.input_shapes), parse_input_shape);
        });
  words("--set-dim", "NAME=SIZE...", 1, kAnyNumber, "Fix named dims in all inputs", [&](const Words& dims) {
    std::ranges::transform(dims, std::back_inserter(options.dim_values), parse_dim_value);
  });
}

void Parser::add_runs_operand(std::string help, CheckRequest& check) {
  operand("CHECK_N", 0, 1, std::move(help), [&](const Words& runs) { check.options.runs = parse_runs(runs.at(0)); });
}

void Parser::add_check_flags(CheckRequest& check) {
  CheckOptions& options = check.options;
  words("--test-input-shape", "SHAPE...", 1, kAnyNumber, "Check at these shapes, as in images:1,3,224,224",
        [&](const Words& shapes) {
          std::ranges::transform(shapes, std::back_inserter(options.input_shapes), parse_input_shape);
        });
  words("--input-data-path", "NAME:FILE...", 1, kAnyNumber, "Check on these NumPy .npy files", [&](const Words& files) {
    std::ranges::transform(files, std::back_inserter(check.data_files), split_data_file);
  });
  words("--input-fill", "MODE", 1, 1, "Other inputs: random (default), ones, zeros or arange",
        [&](const Words& mode) { options.fill = parse_input_fill(mode.back()); });
  words("--check-rtol", "X", 1, 1, "Allow an error of atol + X * |value|",
        [&](const Words& number) { options.rtol = parse_tolerance(number.back()); });
  words("--check-atol", "X", 1, 1, "Allow an error of X + rtol * |value|",
        [&](const Words& number) { options.atol = parse_tolerance(number.back()); });
  words("--custom-lib", "PATH", 1, 1, "Load these operators into ONNX Runtime",
        [&](const Words& library) { check.runtime.custom_lib = library.back(); });
  words("--providers", "NAME...", 1, kAnyNumber, "Fold and check with these ONNX Runtime providers",
        [&](const Words& names) {
          for (const std::string& name : names) check.runtime.providers.push_back({name, {}});
        });
  flag("--cuda", "Fold and check with CUDA, then the CPU", [this, &check] {
    refuse_together("--cuda", "--providers");
    check.runtime.providers = {{"CUDAExecutionProvider", {}}, {kCpuProvider, {}}};
  });
}

}  // namespace onnxtrim
