#pragma once

#include <optional>
#include <vector>

#include "tensor/tensor.h"

// Kernels that compute, on computable element types. They give nothing where the result is undefined,
// or where runtimes differ: a division by zero, the minimum of a NaN.
namespace onnxtrim {

enum class Binary : uint8_t {
  Add,
  Sub,
  Mul,
  Div,
  FloorMod,
  TruncatedMod,
  Pow,
  Min,
  Max,
  And,
  Or,
  Xor,
  // These give bools.
  Equal,
  Less,
  LessOrEqual,
};

// `dims` is what the two broadcast to. They have one type, except for Pow.
std::optional<Bytes> combine(Binary operation, const Tensor& a, const Tensor& b, const Ints& dims);

// Floats go through double, so a function that IEEE 754 defines exactly is rounded correctly.
std::optional<Bytes> map_floats(const Tensor& data, double (*function)(double), ElementType to);
std::optional<Bytes> map_ints(const Tensor& data, int64_t (*function)(int64_t));

enum class Reduction : uint8_t { Sum, Mean, Product, Min, Max };
std::optional<Bytes> reduce(Reduction reduction, const Tensor& data, const std::vector<bool>& reduced_axes);

// Both take the floats in rows of `length`, and give doubles.
Bytes softmax_rows(const Tensor& data, int64_t length);
// Each row gets a mean of 0 and, but for `epsilon`, a variance of 1.
Bytes standardize_rows(const Tensor& data, int64_t length, double epsilon);

// The matrices hold floats, and have the same batch dims unless `b` is 2-D.
std::optional<Bytes> multiply_matrices(const Tensor& a, const Tensor& b);

// The largest magnitude among the floats that each element of an array of `groups` would be broadcast to.
// It is infinite or NaN if any of them is.
std::vector<double> largest_magnitudes(const Tensor& data, const Ints& groups);
// Whether it has elements of float32, all so small that sums of their squares cannot overflow. Only then do a runtime's
// floats and our doubles agree.
bool has_moderate_floats(const Tensor& data);
// The largest magnitude among the floats that are finite, or 0.
double largest_finite_magnitude(const Tensor& data);

}  // namespace onnxtrim
