#pragma once

#include <optional>
#include <span>

#include "rewrite/rewriter.h"

// Builders for lowerings, which must serve any sizes and may spend nodes on that. They give null on failure.
namespace onnxtrim {

// The same elements with other dims. It reads past the views before it whose rank the target refuses.
Value emit_regrouped(Rewriter& rw, Value data, const Shape& result);
// Reads the data with the dims `source`, permutes those, and reads that as `result`, within the target's ranks.
Value emit_permuted(Rewriter& rw, Value data, const Shape& source, const Ints& perm, const Shape& result);
// The int64 list first, first + step, ... of `count` numbers.
Value emit_positions(Rewriter& rw, Dim count, Dim first = 0, Dim step = 1);
// The positions from 0 along the first axis of a tensor of this rank, to be broadcast along the others.
Value emit_leading_positions(Rewriter& rw, Dim count, Dim step, int64_t rank);
Value emit_gather(Rewriter& rw, Value data, Value indices, int64_t axis);
// Turns indices into places on one axis that merges axes of these sizes. From axis `first` on, the coordinates are the
// indices, or the tuples along their last axis. On the other axes, they are each index's own position. A negative index
// stays so only if there is one size.
Value emit_flat_indices(Rewriter& rw, Value indices, std::span<const Dim> sizes, int64_t first,
                        std::optional<int64_t> tuple_size);

}  // namespace onnxtrim
