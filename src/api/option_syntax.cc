#include "api/option_syntax.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <optional>
#include <string>

#include "base/fail.h"
#include "base/parsing.h"

namespace onnxtrim {
namespace {

constexpr double kLargestSize = 0x1p62;

std::string_view trimmed(std::string_view text) {
  while (text.starts_with(' ')) text.remove_prefix(1);
  while (text.ends_with(' ')) text.remove_suffix(1);
  return text;
}

// The power of 1024 that a unit stands for.
std::optional<int> parse_unit(std::string_view text) {
  std::string unit(trimmed(text));
  std::ranges::transform(unit, unit.begin(), [](unsigned char letter) { return std::toupper(letter); });
  if (unit.empty() || unit == "B") return 0;
  const size_t prefix = std::string_view("KMGT").find(unit[0]);
  const std::string_view tail = std::string_view(unit).substr(1);
  if (prefix == std::string_view::npos || (!tail.empty() && tail != "B" && tail != "IB")) return std::nullopt;
  return static_cast<int>(prefix) + 1;
}

size_t parse_choice(std::string_view text, const std::vector<std::string>& names, std::string_view subject) {
  const auto found = std::ranges::find(names, text);
  if (found != names.end()) return found - names.begin();
  fail(ErrorKind::InvalidOption, "{} is {} or {}, not '{}'", subject, fmt::join(names.begin(), names.end() - 1, ", "),
       names.back(), text);
}

}  // namespace

int64_t parse_size(std::string_view text) {
  const size_t split = std::min(text.find_first_not_of(" 0123456789."), text.size());
  const auto number = parse_number<double>(trimmed(text.substr(0, split)));
  const auto power = parse_unit(text.substr(split));
  if (!number || !power) fail(ErrorKind::InvalidOption, "'{}' is not a size such as 512B, 1KB or 1.5GB", text);
  return static_cast<int64_t>(std::min(std::ldexp(*number, 10 * *power), kLargestSize));
}

InputShape parse_input_shape(std::string_view text) {
  // Names such as "input:0" hold colons themselves.
  const size_t colon = text.rfind(':');
  InputShape shape;
  size_t start = 0;
  if (colon != std::string_view::npos) {
    shape.name = text.substr(0, colon);
    start = colon + 1;
  }
  while (start <= text.size()) {
    const size_t end = std::min(text.find(',', start), text.size());
    const auto dim = parse_number<int64_t>(trimmed(text.substr(start, end - start)));
    if (!dim) fail(ErrorKind::InvalidOption, "'{}' is not a shape such as images:1,3,224,224", text);
    shape.dims.push_back(*dim);
    start = end + 1;
  }
  return shape;
}

DimValue parse_dim_value(std::string_view text) {
  const size_t equals = text.rfind('=');
  const bool has_name = equals != std::string_view::npos && equals > 0;
  const auto size = has_name ? parse_number<int64_t>(trimmed(text.substr(equals + 1))) : std::nullopt;
  if (!size || *size < 0) fail(ErrorKind::InvalidOption, "'{}' is not a dim and its size, such as batch=1", text);
  return {std::string(text.substr(0, equals)), *size};
}

InputValue parse_input_value(std::string_view text) {
  const size_t equals = text.find('=');
  if (equals == std::string_view::npos || equals == 0)
    fail(ErrorKind::InvalidOption, "'{}' is not an input and its value, such as sr=16000 or mask=mask.npy", text);
  return {std::string(text.substr(0, equals)), std::string(text.substr(equals + 1))};
}

Renaming parse_renaming(std::string_view text, std::string_view expected) {
  const size_t equals = text.rfind('=');
  if (equals == std::string_view::npos || equals == 0) fail(ErrorKind::InvalidOption, "'{}' is not {}", text, expected);
  return {std::string(text.substr(0, equals)), std::string(text.substr(equals + 1))};
}

DynamicDim parse_dynamic_dim(const Renaming& pair) {
  const size_t colon = pair.from.rfind(':');
  const bool has_input = colon != std::string::npos;
  const auto axis = parse_number<int64_t>(trimmed(std::string_view(pair.from).substr(has_input ? colon + 1 : 0)));
  if (!axis || pair.to.empty()) {
    fail(ErrorKind::InvalidOption, "'{}={}' is not an input's axis and its new name, such as images:2=height",
         pair.from, pair.to);
  }
  return {has_input ? pair.from.substr(0, colon) : "", *axis, pair.to};
}

std::vector<double> parse_finite_numbers(std::string_view text) {
  std::vector<double> numbers;
  for (const std::string& word : split_at(',', text)) {
    const auto number = parse_number<double>(trimmed(word));
    if (!number || !std::isfinite(*number))
      fail(ErrorKind::InvalidOption, "'{}' is not a number or a list such as 0.485,0.456,0.406", text);
    numbers.push_back(*number);
  }
  return numbers;
}

std::vector<std::string> value_info_names() { return {"none", "numeric", "symbolic"}; }
std::vector<std::string> input_fill_names() { return {"random", "ones", "zeros", "arange"}; }
std::vector<std::string> float_type_names() { return {"float16", "float32", "fp16", "fp32"}; }
std::vector<std::string> gemm_backend_names() { return {"ort_cpu", "unrestricted", "webgpu", "webnn"}; }

ValueInfo parse_value_info(std::string_view text) {
  return static_cast<ValueInfo>(parse_choice(text, value_info_names(), "value info"));
}

InputFill parse_input_fill(std::string_view text) {
  return static_cast<InputFill>(parse_choice(text, input_fill_names(), "the input fill"));
}

FloatType parse_float_type(std::string_view text) {
  return parse_choice(text, float_type_names(), "the dtype") % 2 == 0 ? FloatType::Float16 : FloatType::Float32;
}

int parse_runs(std::string_view text) {
  const auto runs = parse_number<int>(trimmed(text));
  if (!runs || *runs < 0) fail(ErrorKind::InvalidOption, "a check takes a number of runs such as 3, not '{}'", text);
  return *runs;
}

int64_t parse_rank(std::string_view text) {
  const auto rank = parse_number<int>(trimmed(text));
  if (!rank || *rank < 0) fail(ErrorKind::InvalidOption, "a rank is a number such as 4, not '{}'", text);
  return *rank;
}

int64_t parse_opset(std::string_view text) {
  if (text == "latest") return kLatestOpset;
  const auto opset = parse_number<int64_t>(trimmed(text));
  if (!opset || *opset < 1)
    fail(ErrorKind::InvalidOption, "an opset is a number such as 13, or 'latest', not '{}'", text);
  return *opset;
}

double parse_tolerance(std::string_view text) {
  const auto tolerance = parse_number<double>(trimmed(text));
  if (!tolerance || std::isnan(*tolerance) || *tolerance < 0)
    fail(ErrorKind::InvalidOption, "'{}' is not a tolerance such as 1e-4", text);
  return *tolerance;
}

void choose_gemm_backend(Options& options, std::string_view backend) {
  if (parse_choice(backend, gemm_backend_names(), "the Gemm fusion backend") == 0) return;
  if (options.apply_rules && std::ranges::count(options.skipped_rules, "fuse_matmul_add_bias_into_gemm") == 0)
    options.extra_rules.emplace_back("fuse_float16_matmul_add_into_gemm");
}

}  // namespace onnxtrim
