#pragma once

#include "analysis/piece.h"
#include "ops/operands.h"
#include "rewrite/rewriter.h"

// Builders for the operators whose form depends on the opset. Like Rewriter::emit(), they give null on failure.
namespace onnxtrim {

// A window's attributes with these pads in place of its own or of auto_pad.
Attributes with_pads(const Attributes& attributes, const Ints& pads);

// With no axes, these two give `data` itself.
Value emit_squeeze(Rewriter& rw, Value data, const Ints& axes);
Value emit_unsqueeze(Rewriter& rw, Value data, const Ints& axes);
// `axes` is not empty.
Value emit_reduce(Rewriter& rw, Op op, Value data, const Ints& axes, bool keep_dims);
// Gives `data` itself for the identity.
Value emit_transpose(Rewriter& rw, Value data, const Ints& perm);
Value emit_cast(Rewriter& rw, Value data, ElementType to);
// Gives the part itself if there is one.
Value emit_concat(Rewriter& rw, const Values& parts, int64_t axis);
Values emit_split(Rewriter& rw, Value data, int64_t axis, const Ints& sizes);
// Symbolic starts and ends are computed as by emit_dims().
Value emit_slice(Rewriter& rw, Value data, std::span<const SliceRange> ranges, const Values& sources = {});
// `begin` is a constant, and so is `end` unless it ends the axis.
Value emit_piece(Rewriter& rw, const Piece& piece);
// Constant mode. `amounts` are all begins, then all ends; a null `fill` is zero.
Value emit_pad(Rewriter& rw, Value data, const Ints& amounts, const Tensor& fill = {});
// With a constant target where that is safe, else with one computed as by emit_dims().
Value emit_reshape(Rewriter& rw, Value data, const Shape& result, const Values& sources = {});

// An int64 list of these dims, computed from the shapes of the model's inputs and of values near the anchor.
// A rule that frees those values names others as `sources`.
// It need not be the cheapest way, as all shape arithmetic is rebuilt later.
Value emit_dims(Rewriter& rw, const Shape& dims, const Values& sources = {});
Value emit_scalar_dim(Rewriter& rw, Dim dim);
// Those dims may have been read off the very input of `node` that the rule means to free. Then this declines.
Outcome replace_if_freed(Rewriter& rw, Node node, Value by, Value freed);

}  // namespace onnxtrim
