#pragma once

#include <cstdint>
#include <string_view>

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
Renaming parse_renaming(std::string_view text);
// "none", "numeric" or "symbolic".
ValueInfo parse_value_info(std::string_view text);
// "random", "ones", "zeros" or "arange".
InputFill parse_input_fill(std::string_view text);
// A number of runs, from 0 on.
int parse_runs(std::string_view text);
// "13" or "latest".
int64_t parse_opset(std::string_view text);
// "1e-4".
double parse_tolerance(std::string_view text);

ListedInitializers choose_listed_initializers(bool keep_mutable, bool freeze);
// "ort_cpu", "unrestricted", "webgpu" or "webnn". It adds to the rules, so they are chosen first.
void choose_gemm_backend(Options& options, std::string_view backend);

}  // namespace onnxtrim
