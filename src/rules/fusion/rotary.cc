// Rotary position embeddings that exporters write out in parts.
#include <algorithm>
#include <array>

#include "analysis/piece.h"
#include "analysis/product_match.h"
#include "analysis/widening.h"
#include "ops/axes.h"
#include "ops/traits.h"
#include "rewrite/emit.h"
#include "rules/families.h"
#include "rules/fusion/attention_operands.h"
#include "target/target.h"

namespace onnxtrim {
namespace {

constexpr int kLongestTrace = 12;

// Gives the tensor of which this is the low (0) or the high (1) half along the last axis, or null.
Value halved_operand(Value value, int64_t index) {
  const auto piece = piece_of(value);
  if (!piece || piece->whole.rank() != 4 || piece->axis != 3 || piece->drops_axis) return {};
  const Dim half = piece->length();
  const bool is_half = half.is_constant() && piece->whole.dim(3) == half * 2 && piece->begin == half * index;
  return is_half ? piece->whole : Value();
}

// Gives the x of Concat(-high half, low half), or null.
Value rotated_operand(Value value) {
  const Node concat = value.single_use_producer(Op::Concat);
  if (!concat || concat.inputs().size() != 2 || axis_of(concat) != 3) return {};
  const Value x = halved_operand(concat.input(1), 0);
  return halved_operand(concat.input(0).single_use_producer(Op::Neg).input(0), 1) == x ? x : Value();
}

Value emit_half(Rewriter& rw, Value table, int64_t axis, int64_t index) {
  const Dim half = floor_div(table.dim(axis), 2);
  return emit_slice(rw, table, std::array{SliceRange{axis, half * index, half * (index + 1)}});
}

bool has_equal_halves(Rewriter& rw, Value table) {
  std::optional<int64_t> axis = -1;
  for (int step = 0; step < kLongestTrace && axis; ++step) {
    const int64_t from_start = table.rank() + *axis;
    if (table.is_constant()) {
      const Tensor low = emit_half(rw, table, from_start, 0).constant();
      return low && low == emit_half(rw, table, from_start, 1).constant();
    }
    const Node node = table.producer();
    table = node.input(0);
    if (node.is(Op::Concat)) return node.inputs().size() == 2 && table == node.input(1) && axis_of(node) == from_start;
    const bool treats_all_alike = has_trait(node.op(), kPointwise) || (node.is(Op::Mul) && number_operand(node, 1));
    if (!treats_all_alike && !only_moves_first_input(node)) return false;
    axis = axis_before(node, *axis);
  }
  return false;
}

// Positions are often an input of their own, whose dims only the declared names tie to those of the tokens.
bool is_declared_to_fit(Rewriter& rw, Value table, Value x) {
  if (!rw.target().assumes_nonempty || table.rank() != 4) return false;
  const Graph root = rw.anchor()->graph.root();
  const auto fits = [&](int64_t axis) {
    return provably_equal(as_declared(table.dim(axis), root), as_declared(x.dim(axis), root));
  };
  return (table.dim(0) == 1 || fits(0)) && fits(2);
}

// Gives half of the table as [batch, positions, size / 2], since runtimes do not broadcast it, or null.
Value emit_cache(Rewriter& rw, Value table, Value x) {
  const int64_t rank = table.rank();
  const bool has_positions = rank >= 2 && provably_equal(table.dim(-2), x.dim(2));
  if (!(has_positions && never_widens(table, x)) && !is_declared_to_fit(rw, table, x)) return {};
  const bool varies_by_head = rank > 2 && table.dim(-3) != 1;
  if (varies_by_head || table.dim(-1) != x.dim(3) || !has_equal_halves(rw, table)) return {};
  Value cache = emit_half(rw, table, rank - 1, 0);
  if (rank != 3) cache = rank == 2 ? emit_unsqueeze(rw, cache, {0}) : emit_squeeze(rw, cache, {1});
  if (has_positions && provably_equal(cache.dim(0), x.dim(0))) return cache;
  return rw.emit(Op::Expand, {cache, emit_dims(rw, {x.dim(0), has_positions ? 1 : x.dim(2), 1})});
}

using EmitRotation = Value (*)(Rewriter& rw, Value x, Value cosines, Value sines);

// Needs: x is [batch, heads, positions, size]; each table serves all heads and has two equal halves.
Outcome fuse_rotation(Rewriter& rw, Node sum, EmitRotation emit) {
  if (!suits_float_attributes(sum.output().element_type())) return kNoMatch;
  for (size_t term = 0; term < 2; ++term) {
    const Node turned = sum.input(term).single_use_producer(Op::Mul);
    const Node straight = sum.input(1 - term).single_use_producer(Op::Mul);
    const size_t slot = rotated_operand(turned.input(0)) ? 0 : 1;
    const Value x = rotated_operand(turned.input(slot));
    if (!x || (straight.input(0) != x && straight.input(1) != x)) continue;
    const Value cosines = emit_cache(rw, straight.input(straight.input(0) == x ? 1 : 0), x);
    const Value sines = emit_cache(rw, turned.input(1 - slot), x);
    if (!cosines || !sines) return rw.decline("a table varies by head, or its halves may differ");
    return rw.replace(sum, emit(rw, x, cosines, sines));
  }
  return kNoMatch;
}

RULE(fuse_rotary_embedding, "x * cos + rotate_half(x) * sin -> RotaryEmbedding", .roots = {Op::Add},
     .flags = kRounds | kFusesOp | kAggressive, .onnxsim_names = "fuse_rope");
Outcome fuse_rotary_embedding(Rewriter& rw, Node sum) {
  if (rw.opset() < first_opset(Op::RotaryEmbedding)) return kNoMatch;
  return fuse_rotation(rw, sum, [](Rewriter& rewriter, Value x, Value cosines, Value sines) {
    return rewriter.emit(Op::RotaryEmbedding, {x, cosines, sines});
  });
}

// Some models rotate only the first channels of each head.
RULE(absorb_unrotated_channels, "Concat(RotaryEmbedding(first channels), the others) -> RotaryEmbedding of all",
     .roots = {Op::Concat}, .flags = kAggressive);
Outcome absorb_unrotated_channels(Rewriter& rw, Node concat) {
  const Node rotary = concat.input(0).single_use_producer(Op::RotaryEmbedding);
  if (!rotary || concat.inputs().size() != 2 || concat.output().rank() != 4 || axis_of(concat) != 3) return kNoMatch;
  const auto first = piece_of(rotary.input(0)), others = piece_of(concat.input(1));
  const auto takes_channels = [](const std::optional<Piece>& piece) {
    return piece && piece->axis == 3 && !piece->drops_axis;
  };
  if (!takes_channels(first) || !takes_channels(others) || first->whole != others->whole) return kNoMatch;
  if (!first->starts_axis() || !others->ends_axis() || first->end != others->begin)
    return rw.decline("the pieces do not make up the head");
  const int64_t width = first->end.constant().value_or(0);
  if (width < 1 || rotary.int_attribute("rotary_embedding_dim", 0) != 0) return kNoMatch;
  Values inputs = rotary.inputs();
  inputs[0] = first->whole;
  const Attributes attributes = with_attribute(rotary->attributes, {"rotary_embedding_dim", width});
  return rw.replace(concat, rw.emit_like(rotary, inputs, attributes));
}

// ONNX Runtime's operator looks its angles up in a table, which here has a row for each position of each sample.
Value emit_runtime_rotation(Rewriter& rw, Value x, Value cosines, Value sines) {
  const Dim batch = x.dim(0), positions = x.dim(2);
  if (!rw.is_nonempty(batch) || !rw.is_nonempty(positions)) return {};
  const Value count = emit_scalar_dim(rw, batch * positions);
  const Value rows = count ? rw.emit(Op::Range, {rw.scalar(count, 0), count, rw.scalar(count, 1)}) : Value();
  if (!rows) return {};
  const auto flat = [&](Value table) { return rw.emit(Op::Flatten, {table}, {{"axis", int64_t{2}}}); };
  const bool merges = has_merged_heads(x);
  const Values inputs = {merges ? emit_merged_heads(rw, x) : x, emit_reshape(rw, rows, {batch, positions}),
                         flat(cosines), flat(sines)};
  const Value result = rw.emit_custom("com.microsoft", "RotaryEmbedding", inputs, {})[0];
  return merges ? emit_split_heads(rw, result, *x.shape()) : result;
}

// Needs: also a batch and positions that are not empty.
RULE(fuse_runtime_rotary_embedding, "x * cos + rotate_half(x) * sin, below opset 23 -> com.microsoft.RotaryEmbedding",
     .roots = {Op::Add}, .flags = kRounds | kFusesOp | kByName);
Outcome fuse_runtime_rotary_embedding(Rewriter& rw, Node sum) {
  return rw.opset() < first_opset(Op::RotaryEmbedding) ? fuse_rotation(rw, sum, emit_runtime_rotation) : kNoMatch;
}

}  // namespace

std::span<const Rule> rotary_rules() {
  return kRuleTable<fuse_rotary_embedding_rule, absorb_unrotated_channels_rule, fuse_runtime_rotary_embedding_rule>;
}

}  // namespace onnxtrim
