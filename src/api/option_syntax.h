#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "onnxtrim/check.h"
#include "onnxtrim/options.h"

namespace onnxtrim {

// How options are written, for every front. Each throws InvalidOption with an example.

// "1.5GB", "10 kb" or "1M", in powers of 1024.
int64_t parse_size(std::string_view text);
// "name:1,3,224,224", or the bare dims.
InputShape parse_input_shape(std::string_view text);
// "batch=1".
DimValue parse_dim_value(std::string_view text);
// "sr=16000".
InputValue parse_input_value(std::string_view text);
// "old=new".
Renaming parse_renaming(std::string_view text,
                        std::string_view expected = "an old and a new name, such as input.1=image");
// "images:2" and "height", or the bare axis.
DynamicDim parse_dynamic_dim(const Renaming& pair);
// "0.485,0.456,0.406".
std::vector<double> parse_finite_numbers(std::string_view text);
// The names are in the order of the enumerators.
std::vector<std::string> value_info_names();
ValueInfo parse_value_info(std::string_view text);
std::vector<std::string> input_fill_names();
InputFill parse_input_fill(std::string_view text);
std::vector<std::string> float_type_names();
FloatType parse_float_type(std::string_view text);
// A number of runs, from 0 on.
int parse_runs(std::string_view text);
// A rank, from 0 on.
int64_t parse_rank(std::string_view text);
// "13" or "latest".
int64_t parse_opset(std::string_view text);
// "1e-4".
double parse_tolerance(std::string_view text);

std::vector<std::string> gemm_backend_names();
// It adds to the rules, so they are chosen first.
void choose_gemm_backend(Options& options, std::string_view backend);

}  // namespace onnxtrim
