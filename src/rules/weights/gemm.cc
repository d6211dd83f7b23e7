// Matrix products.
#include <algorithm>

#include "analysis/view.h"
#include "analysis/widening.h"
#include "ops/contents.h"
#include "ops/equivalent_operands.h"
#include "rewrite/emit.h"
#include "rewrite/runtime_faults.h"
#include "rules/families.h"
#include "rules/matching.h"
#include "rules/weights/linear_layer.h"
#include "tensor/numbers.h"

namespace onnxtrim {
namespace {

bool is_quantized(Node product) {
  return std::ranges::any_of(product.inputs(), [](Value x) { return has_trait(x.producer().op(), kQuantizes); });
}

constexpr std::string_view kIsQuantized = "runtimes look for a quantized product in the form in which it was written";
constexpr std::string_view kMayHaveNoDepth = "the summed axis may be empty";

// Why the MatMul of a matrix cannot become a Gemm. It is empty if nothing stands in the way.
std::string_view obstacle_to_gemm(Node matmul) {
  if (is_quantized(matmul)) return kIsQuantized;
  return provably_positive(matmul.input(1).dim(0)) ? "" : kMayHaveNoDepth;
}

// Runtimes run a float16 Gemm far slower than MatMul.
bool is_float16(Node node) { return node.output().element_type() == ElementType::Float16; }

bool transposes(Node gemm, size_t slot) { return gemm.int_attribute(slot == 0 ? "transA" : "transB", 0) != 0; }

bool is_row(const Ints& dims) { return dims.empty() || checked_element_count(dims) == dims.back(); }

// A bias is a constant or a row that does not widen the product. Converters expect no residual in its place.
bool is_bias_for(Value bias, Value product) {
  const auto dims = bias.static_dims();
  const bool is_activation = !bias.is_constant() && bias.producer() && bias.rank() == product.rank();
  if (!dims || !never_widens(bias, product)) return false;
  return bias.is_constant() || (is_row(*dims) && !is_activation);
}

// The product that only this Add reads, and its bias.
std::pair<Node, Value> biased_product(Node add, Op op) {
  for (const size_t slot : {0U, 1U}) {
    const Node product = add.input(slot).single_use_producer(op);
    if (product && product->graph == add->graph && is_bias_for(add.input(1 - slot), product.output()))
      return {product, add.input(1 - slot)};
  }
  return {};
}

Outcome fuse_bias_into_gemm(Rewriter& rw, Node add) {
  const auto [matmul, bias] = biased_product(add, Op::MatMul);
  if (matmul.input(0).rank() != 2 || matmul.input(1).rank() != 2) return kNoMatch;
  if (const std::string_view obstacle = obstacle_to_gemm(matmul); !obstacle.empty()) return rw.decline(obstacle);
  return rw.replace(add, rw.emit(Op::Gemm, {matmul.input(0), matmul.input(1), bias}));
}

RULE(fuse_matmul_add_bias_into_gemm, "MatMul(a, b) + c on matrices -> Gemm(a, b, c)", .roots = {Op::Add},
     .flags = kRounds, .onnxsim_names = "fuse_matmul_add_bias_into_gemm");
Outcome fuse_matmul_add_bias_into_gemm(Rewriter& rw, Node add) {
  return is_float16(add) ? kNoMatch : fuse_bias_into_gemm(rw, add);
}

RULE(fuse_float16_matmul_add_into_gemm, "MatMul(a, b) + c on float16 matrices -> Gemm(a, b, c)", .roots = {Op::Add},
     .flags = kRounds | kByName);
Outcome fuse_float16_matmul_add_into_gemm(Rewriter& rw, Node add) {
  return is_float16(add) ? fuse_bias_into_gemm(rw, add) : kNoMatch;
}

RULE(fuse_matmul_add_bias_into_gemm_batched, "MatMul(a, b) + c with batch dims -> Reshape, Gemm, Reshape",
     .roots = {Op::Add}, .flags = kRounds | kByName | kLate, .onnxsim_names = "fuse_matmul_add_bias_into_gemm_batched");
Outcome fuse_matmul_add_bias_into_gemm_batched(Rewriter& rw, Node add) {
  const auto [matmul, bias] = biased_product(add, Op::MatMul);
  if (matmul.input(0).rank() < 3 || matmul.input(1).rank() != 2 || bias.rank() > 1) return kNoMatch;
  if (const std::string_view obstacle = obstacle_to_gemm(matmul); !obstacle.empty()) return rw.decline(obstacle);
  if (is_float16(add)) return rw.decline("runtimes run a float16 Gemm slowly");
  const auto depth = matmul.input(1).dim(0).constant();
  const Shape* shape = add.output().shape();
  if (!depth || shape == nullptr)
    return rw.decline("the summed axis has no constant size, or the result's rank is unknown");
  const Value rows = rw.emit(Op::Reshape, {matmul.input(0), rw.ints({-1, *depth})});
  return rw.replace(add, emit_reshape(rw, rw.emit(Op::Gemm, {rows, matmul.input(1), bias}), *shape));
}

// Needs: c is constant and adds no axis. OpenCV makes a Gemm of the two, and then refuses a C above rank 2.
RULE(squeeze_matmul_bias, "MatMul(a, b) + c of [1, 1, n] -> c of [n]", .roots = {Op::Add}, .flags = kLate);
Outcome squeeze_matmul_bias(Rewriter& rw, Node add) {
  const Value product = add.input(0), bias = add.input(1);
  if (!product.producer(Op::MatMul) || !bias.is_constant() || bias.rank() < 3 || bias.rank() > product.rank())
    return kNoMatch;
  int64_t ones = 0;
  while (ones + 1 < bias.rank() && bias.dim(ones) == 1) ++ones;
  if (bias.rank() - ones > 2) return kNoMatch;
  return rw.replace(add, rw.emit(Op::Add, {product, emit_squeeze(rw, bias, first_axes(ones))}));
}

RULE(fuse_affine_into_matmul, "Gemm or MatMul, then * a + b or BatchNormalization -> new weights and bias",
     .roots = kAffineOps, .flags = kRounds | kLate);
Outcome fuse_affine_into_matmul(Rewriter& rw, Node step) {
  const auto [gemm, bias] = step.is(Op::Add) ? biased_product(step, Op::Gemm) : std::pair<Node, Value>();
  if (!gemm || gemm.input(2) || is_quantized(gemm)) return fuse_step_after(rw, step, {Op::Gemm, Op::MatMul});
  if (!is_float(bias.element_type())) return kNoMatch;
  if (!provably_positive(gemm.input(1).dim(transposes(gemm, 1) ? 1 : 0))) return rw.decline(kMayHaveNoDepth);
  const Attributes attributes = without_attribute(gemm->attributes, "beta");
  return rw.replace(step, rw.emit(Op::Gemm, {gemm.input(0), gemm.input(1), bias}, attributes));
}

bool is_matrix_transpose(Node node) { return node.is(Op::Transpose) && permutation_of(node) == Ints{1, 0}; }

Attributes with_transposition(const Attributes& attributes, size_t slot, bool is_transposed) {
  return with_attribute(attributes, {slot == 0 ? "transA" : "transB", int64_t{is_transposed}});
}

Outcome absorb_transpose(Rewriter& rw, Node gemm, size_t slot) {
  const Node transpose = gemm.input(slot).producer();
  if (!is_matrix_transpose(transpose)) return kNoMatch;
  Values inputs = gemm.inputs();
  inputs[slot] = transpose.input(0);
  return rw.modify(gemm, inputs, with_transposition(gemm->attributes, slot, !transposes(gemm, slot)));
}

// This rule never sets transA, which some converters get wrong.
RULE(fuse_transpose_into_gemm, "Gemm(a, Transpose(b)) -> Gemm(a, b) with transB", .roots = {Op::Gemm}, .flags = kRounds,
     .onnxsim_names = "fuse_transpose_into_gemm");
Outcome fuse_transpose_into_gemm(Rewriter& rw, Node gemm) {
  const Outcome outcome = absorb_transpose(rw, gemm, 1);
  return outcome == kNoMatch && transposes(gemm, 0) ? absorb_transpose(rw, gemm, 0) : outcome;
}

RULE(fuse_transpose_into_gemm_a, "Gemm(Transpose(a), b) -> Gemm(a, b) with transA", .roots = {Op::Gemm},
     .flags = kRounds | kAggressive, .onnxsim_names = "fuse_transpose_into_gemm");
Outcome fuse_transpose_into_gemm_a(Rewriter& rw, Node gemm) { return absorb_transpose(rw, gemm, 0); }

// Needs: no C, or a constant one. The other conditions are for converters, and --aggressive waives two of them.
RULE(fuse_transpose_after_gemm, "Transpose(Gemm(a, b)) -> Gemm(b, a)", .roots = {Op::Transpose}, .flags = kRounds);
Outcome fuse_transpose_after_gemm(Rewriter& rw, Node transpose) {
  const Node gemm = transpose.input(0).single_use_producer(Op::Gemm);
  if (!gemm || !is_matrix_transpose(transpose) || gemm->graph != transpose->graph) return kNoMatch;
  if (is_quantized(gemm)) return rw.decline(kIsQuantized);
  if (gemm.input(1).is_constant()) return rw.decline("converters expect the weights on the right");
  if (!transposes(gemm, 1) && !rw.options().aggressive) return rw.decline("some converters get transA wrong");
  Value bias = gemm.input(2);
  if (bias && (!bias.is_constant() || bias.rank() > 2)) return rw.decline("its bias is no constant matrix");
  const bool becomes_column = bias && bias.constant().count() > 1 && is_row(bias.constant().dims());
  if (becomes_column && !rw.options().aggressive) return rw.decline("MNN would add the column of biases as a row");
  if (bias) bias = emit_transpose(rw, emit_unsqueeze(rw, bias, first_axes(2 - bias.rank())), {1, 0});
  const Attributes attributes =
      with_transposition(with_transposition(gemm->attributes, 0, !transposes(gemm, 1)), 1, !transposes(gemm, 0));
  return rw.replace(transpose, rw.emit(Op::Gemm, {gemm.input(1), gemm.input(0), bias}, attributes));
}

// ONNX Runtime may merge the Transpose into the Gemm, and then fail to load the model. It spares a Gemm with a C.
RULE(give_gemm_a_bias, "a Gemm whose result is an output and transposed -> with a bias of 0", .roots = {Op::Gemm},
     .flags = kLate);
Outcome give_gemm_a_bias(Rewriter& rw, Node gemm) {
  if (gemm.input(2) || !needs_bias_to_load(gemm)) return kNoMatch;
  const Values inputs = {gemm.input(0), gemm.input(1), rw.scalar(gemm.output(), 0)};
  return rw.modify(gemm, inputs, without_attribute(gemm->attributes, "beta"));
}

// ONNX Runtime computes the first form wrongly, and sees through the views once it has the sizes that we infer.
// Needs: the views between the two change nothing in all.
RULE(multiply_vector_from_left, "MatMul(Transpose(a), vector) -> MatMul(vector, a)", .roots = {Op::MatMul},
     .flags = kRounds);
Outcome multiply_vector_from_left(Rewriter& rw, Node matmul) {
  constexpr int kMostViews = 8;
  const Value matrix = matmul.input(0), vector = matmul.input(1);
  if (vector.rank() != 1 || matrix.shape() == nullptr) return kNoMatch;
  Node source = matrix.producer();
  for (int step = 0; step < kMostViews && has_trait(source.op(), kReshapes); ++step)
    source = source.input(0).producer();
  if (!swaps_last_axes(source) || source.output().shape() == nullptr) return kNoMatch;
  if (!provably_equal(*source.output().shape(), *matrix.shape())) return rw.decline("the views change the shape");
  if (!provably_positive(vector.dim(0))) return rw.decline(kMayHaveNoDepth);
  return rw.replace(matmul, rw.emit(Op::MatMul, {vector, source.input(0)}));
}

// x W + b with constant W and b, in any of its spellings.
struct Projection {
  Layer layer;
  Value bias;
  Value result;

  // The weights as [inputs, outputs].
  Value matrix(Rewriter& rw) const {
    return layer.outputs_first ? emit_transpose(rw, layer.weights(), {1, 0}) : layer.weights();
  }
};

std::optional<Projection> projection_from(Node product) {
  const auto layer = product.is(Op::MatMul) || product.is(Op::Gemm) ? layer_of(product) : std::nullopt;
  if (!layer || layer->input_axis != -1) return std::nullopt;
  if (product.float_attribute("alpha", 1) != 1 || product.float_attribute("beta", 1) != 1) return std::nullopt;
  const auto is_vector = [&](Value bias) { return bias.constant().dims() == Ints{layer->outputs}; };
  if (const Node add = layer->bias_add(); is_vector(add.input(1)))
    return Projection{*layer, add.input(1), add.output()};
  if (product.input(2) && !is_vector(product.input(2))) return std::nullopt;
  return Projection{*layer, product.input(2), product.output()};
}

// The projection that gives this input of `reader`, if nothing else reads it.
std::optional<Projection> projection_into(Node reader, size_t slot) {
  const Value value = reader.input(slot);
  if (!value.has_single_use()) return std::nullopt;
  const Node add = value.producer(Op::Add);
  const auto projection = projection_from(add ? add.input(0).producer() : value.producer());
  const bool gives_value = projection && projection->result == value && projection->layer.node->graph == reader->graph;
  return gives_value ? projection : std::nullopt;
}

Value emit_projection(Rewriter& rw, Value x, Value matrix, Value bias) {
  const Value product = rw.emit(Op::MatMul, {x, matrix});
  return bias ? rw.emit(Op::Add, {product, bias}) : product;
}

// Needs: no bias between A and B.
RULE(merge_summed_matmuls, "x W + (x A) B -> x (W + A B)", .roots = {Op::Add}, .flags = kRounds);
Outcome merge_summed_matmuls(Rewriter& rw, Node add) {
  for (const size_t slot : {0U, 1U}) {
    const auto base = projection_into(add, slot), update = projection_into(add, 1 - slot);
    if (!base || !update || base->layer.outputs != update->layer.outputs) return kNoMatch;
    const Value x = base->layer.data();
    const auto down = update->layer.data() == x ? std::nullopt : projection_into(update->layer.node, 0);
    if (update->layer.data() != x && (!down || down->bias || down->layer.data() != x)) continue;
    const Value change = down ? rw.fold(Op::MatMul, {down->matrix(rw), update->matrix(rw)}) : update->matrix(rw);
    const Value matrix = change ? add_weights(rw, base->matrix(rw), change) : Value();
    const Value bias = add_weights(rw, base->bias, update->bias);
    if (!matrix || (base->bias && !bias)) return rw.decline(kOutOfRange);
    return rw.replace(add, emit_projection(rw, x, matrix, bias));
  }
  return kNoMatch;
}

// Needs: fewer nodes, so at least three products or two biases.
RULE(merge_sibling_matmuls, "x U, x V, x W -> Split(x [U V W])", .roots = {Op::MatMul, Op::Gemm},
     .flags = kRounds | kAggressive | kLate, .onnxsim_names = "fuse_qkv");
Outcome merge_sibling_matmuls(Rewriter& rw, Node node) {
  constexpr size_t kMostSiblingProducts = 16;
  const Value x = node.input(0);
  if (!x || x->uses.size() < 2 || x->uses.size() > kMostSiblingProducts || x.rank() < 1) return kNoMatch;
  std::vector<Projection> siblings;
  for (const auto& [reader, slot] : x->uses) {
    const auto sibling = slot == 0 && reader->graph == node->graph ? projection_from(reader) : std::nullopt;
    if (sibling && sibling->layer.weights().has_single_use()) siblings.push_back(*sibling);
  }
  std::ranges::sort(siblings, {}, [](const Projection& sibling) { return sibling.layer.node->position; });
  const auto has_add = [](const Projection& sibling) { return sibling.result != sibling.layer.node.output(); };
  const bool has_bias = std::ranges::any_of(siblings, [](const Projection& sibling) { return !!sibling.bias; });
  const int64_t nodes = std::ssize(siblings) + std::ranges::count_if(siblings, has_add);
  if (siblings.size() < 2 || nodes <= (has_bias ? 3 : 2)) return kNoMatch;
  // A target asks for speed. More products than one layer's three are those of all layers on an encoder's long result.
  if (siblings.size() > 3 && !rw.options().converter.empty() && !rw.options().aggressive)
    return rw.decline("the Split would copy more than the merge saves");

  rw.insert_before(siblings[0].layer.node);
  Values matrices, biases;
  Ints widths;
  for (const Projection& sibling : siblings) {
    const int64_t width = widths.emplace_back(sibling.layer.outputs);
    const ElementType type = sibling.layer.weights().element_type();
    matrices.push_back(sibling.matrix(rw));
    biases.push_back(sibling.bias ? sibling.bias
                                  : rw.constant(number_tensor(std::vector<double>(width), {width}, type)));
  }
  const Value bias = has_bias ? emit_concat(rw, biases, 0) : Value();
  const Value all = emit_projection(rw, x, rw.fold(Op::Concat, matrices, {{"axis", int64_t{1}}}), bias);
  const Values pieces = emit_split(rw, all, x.rank() - 1, widths);
  std::vector<std::pair<Value, Value>> pairs;
  for (size_t index = 0; index < siblings.size(); ++index) pairs.emplace_back(siblings[index].result, pieces[index]);
  return rw.replace_values(pairs);
}

// Needs: the Reshapes keep the last axis. If the first one must stay, it gets a constant target, and a node or a
// computed target goes.
RULE(drop_reshapes_around_matmul, "Reshape, MatMul or Gemm, Reshape -> MatMul with batch dims",
     .roots = OpSet::with_trait(kReshapes), .flags = kRounds);
Outcome drop_reshapes_around_matmul(Rewriter& rw, Node reshape) {
  const auto projection = projection_into(reshape, 0);
  if (!projection) return kNoMatch;
  const Layer& layer = projection->layer;
  Value x = reshaped_input(sole_producer(layer.data()));
  const Value result = reshape.output();
  if (x.rank() < 0 || result.rank() < 2 || !provably_equal(result.dim(-1), layer.outputs)) return kNoMatch;
  if (std::ranges::count(rw.options().extra_rules, fuse_matmul_add_bias_into_gemm_batched_rule.name) > 0)
    return rw.decline("batched Gemm was asked for");
  Shape rows = *result.shape();
  rows.back() = layer.inputs;
  if (!provably_equal(*x.shape(), rows)) {
    const bool gains_add = layer.node.is(Op::Gemm) && projection->bias;
    const bool is_computed = reshape.is(Op::Reshape) && !reshape.input(1).is_constant();
    const auto target = first_constant(reshape_targets(x.shape(), rows));
    if (!target) return rw.decline("the first Reshape would need a computed target");
    if (gains_add && !is_computed) return rw.decline("a MatMul and an Add in place of the Gemm would save no node");
    x = rw.emit(Op::Reshape, {x, rw.ints(*target)});
  }
  return rw.replace(reshape, emit_projection(rw, x, projection->matrix(rw), projection->bias));
}

// This arises in tables of rotary angles. The Transpose moves to both sides of the Mul.
// Needs: equal ranks, and one constant, whose Transpose folds. The other one only moves dims of 1, or fewer elements.
RULE(broadcast_outer_product, "Transpose(MatMul(column, constant row)) -> Mul", .roots = {Op::Transpose},
     .flags = kRounds);
Outcome broadcast_outer_product(Rewriter& rw, Node transpose) {
  const Node product = transpose.input(0).single_use_producer(Op::MatMul);
  const Value a = product.input(0), b = product.input(1);
  const bool is_outer_product = a.rank() >= 2 && a.rank() == b.rank() && a.dim(-1) == 1 && b.dim(-2) == 1;
  if (!is_outer_product || a.is_constant() == b.is_constant()) return kNoMatch;
  if (a.element_type() != ElementType::Float) return rw.decline("it is not float32");
  if (is_quantized(product)) return rw.decline(kIsQuantized);
  const auto perm = permutation_of(transpose);
  if (!perm) return kNoMatch;
  return rw.replace(transpose, rw.emit(Op::Mul, {emit_transpose(rw, a, *perm), emit_transpose(rw, b, *perm)}));
}

}  // namespace

std::span<const Rule> gemm_rules() {
  return kRuleTable<fuse_matmul_add_bias_into_gemm_rule, fuse_float16_matmul_add_into_gemm_rule,
                    fuse_matmul_add_bias_into_gemm_batched_rule, fuse_affine_into_matmul_rule, squeeze_matmul_bias_rule,
                    fuse_transpose_into_gemm_rule, fuse_transpose_into_gemm_a_rule, fuse_transpose_after_gemm_rule,
                    give_gemm_a_bias_rule, multiply_vector_from_left_rule, broadcast_outer_product_rule,
                    drop_reshapes_around_matmul_rule, merge_summed_matmuls_rule, merge_sibling_matmuls_rule>;
}

}  // namespace onnxtrim
