#include "rules/fusion/attention_operands.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "analysis/product_match.h"
#include "analysis/value_range.h"
#include "analysis/view.h"
#include "ops/contents.h"
#include "ops/equivalent_operands.h"
#include "rewrite/emit.h"
#include "rules/matching.h"
#include "symbolic/algebra.h"
#include "target/target.h"

namespace onnxtrim {
namespace {

using StepKind = MaskStep::Kind;

// Adding a score to this float leaves it as it is; see range_of_scores().
constexpr double kAbsorbsScores = -1e30;
// It is taken on trust that scores stay far above this.
constexpr double kBelowScores = -1e9;

// The inputs among which caches are looked for.
std::span<const Value> cache_inputs(Graph root) {
  constexpr size_t kMostCacheInputs = 512;
  return std::span(root->inputs).first(std::min(root->inputs.size(), kMostCacheInputs));
}

// Whether the caller hands these keys or values in, or the earlier ones of them.
bool is_cached(Value operand) {
  if (operand.rank() == 5) operand = reshaped_input(operand.producer());
  const auto is_input = [](Value part) { return part && part->origin == Origin::Input; };
  const Node concat = operand.producer(Op::Concat);
  return concat ? is_input(concat.input(0)) || is_input(concat.input(1)) : is_input(operand);
}

// Whether the mask is a constant, and each of its rows has a number above the bound.
bool rows_stay_above(Value mask, double bound) {
  const auto numbers = mask.rank() > 0 ? constant_numbers(mask) : std::nullopt;
  if (!numbers) return false;
  const auto length = static_cast<size_t>(mask.dim(-1).offset());
  for (size_t start = 0; start < numbers->size(); start += length) {
    if (std::ranges::max(std::span(*numbers).subspan(start, length)) <= bound) return false;
  }
  return true;
}

// A view has a dim of 0 only if its source has one.
bool has_elements(const Rewriter& rw, Value value) {
  const auto is_nonempty = [&](Dim size) { return rw.is_nonempty(size); };
  return std::ranges::any_of(view_chain(value.producer(), false), [&](Node view) {
    return view.input(0).shape() != nullptr && std::ranges::all_of(*view.input(0).shape(), is_nonempty);
  });
}

// Whether views after the block would fail unless its result had just one row for each of the query's.
bool keeps_query_rows(const AttentionBlock& block) {
  if (block.query.rank() != 4 || block.result.rank() != 4 || !provably_equal(block.query.dim(1), block.heads) ||
      !provably_equal(block.stack, Shape{block.batch, block.heads}))
    return false;
  const Dim count = product(stack_of(block.query)) * block.query.dim(2) * block.result.dim(3);
  Value viewed = block.result;
  for (size_t step = 0; step < kLongestViewChain && viewed.shape() != nullptr; ++step) {
    if (provably_equal(product(*viewed.shape()), count)) return true;
    const Node reader = viewed.single_reader();
    if (!is_view(reader) || reader->graph != viewed->graph) break;
    viewed = reader.output();
  }
  return false;
}

const Atom* broadcast_atom(Dim dim) {
  const Atom* atom = as_atom(dim.resolved());
  return atom != nullptr && atom->kind == AtomKind::Broadcast ? atom : nullptr;
}

// The number of keys that the last reader of a mask applies it to, or cuts it to; else unknown.
Dim keys_of_last_reader(Value mask) {
  constexpr size_t kMostMaskReaders = 256;
  if (const Node slice = mask.producer(Op::Slice); slice && mask.has_single_use()) mask = slice.input(0);
  if (!mask || mask->uses.size() > kMostMaskReaders) return Dim::unknown();
  Use last = {};
  for (const Use& use : mask->uses) {
    const bool masks = use.node.is(Op::Add) || use.node.is(Op::Where) || use.node.is(Op::Slice);
    if (masks && (!last.node || (use.node->graph == last.node->graph && use.node->position > last.node->position)))
      last = use;
  }
  if (last.node.is(Op::Slice)) {
    const auto ranges = slice_ranges(last.node);
    return ranges && !ranges->empty() ? ranges->back().end : Dim::unknown();
  }
  for (const Value scores : last.node ? last.node.inputs() : Values()) {
    if (scores != mask && scores.rank() >= 2) return scores.dim(-1);
  }
  return Dim::unknown();
}

class OperandEmitter {
 public:
  OperandEmitter(Rewriter& rw, const AttentionBlock& block)
      : rw_(rw), block_(block), sources_{block.query, block.key, block.value} {
    for (const MaskStep& step : block.mask) {
      if (step.operand) sources_.push_back(step.operand);
    }
    const Value heads = unrepeated_heads(block.value);
    trusts_names_ = rw.target().assumes_nonempty && is_cached(heads ? heads : block.value);
    const bool is_narrow = keeps_query_rows(block);
    batch_ = is_narrow ? block.query.dim(0) : block.batch;
    queries_ = block.result.dim(-2);
    if (is_narrow || same(block.query.dim(-2), queries_)) queries_ = block.query.dim(-2);
    keys_ = trusts_names_ && !own_keys().is_constant() ? own_keys() : block.value.dim(-2);
    // Layers share their mask only if all measure one cache. A name alone does not pick it, since exporters often give
    // one name to the tokens, their cache and an encoder's.
    for (const MaskStep& step : block.mask) {
      const Dim shared = trusts_names_ && step.operand ? keys_of_last_reader(step.operand) : Dim::unknown();
      if (shared.depends_only_on_inputs() && broadcast_atom(shared) == nullptr && same(shared, keys_)) keys_ = shared;
    }
  }

  AttentionOperands emit() {
    if (const std::string_view reason = obstacle(); !reason.empty()) return {.obstacle = reason};
    Value key = block_.key;
    if (block_.key_is_transposed) {
      Ints perm = first_axes(key.rank());
      std::swap(perm.back(), perm[perm.size() - 2]);
      key = emit_transpose(rw_, key, perm);
    }
    key = of_rank_four(restacked(key, block_.stack));
    Value value = of_rank_four(restacked(block_.value, stack_of(block_.result)));
    const Value query = of_rank_four(restacked(block_.query, block_.stack));
    if (!query || !key || !value) return {.obstacle = "its batch cannot be computed"};
    const bool may_share_heads = same(key.dim(1), value.dim(1));
    if (const auto [key_heads, value_heads] = emit_unrepeated_heads(rw_, key, value); key_heads) {
      key = key_heads;
      value = value_heads;
    }
    const Dim heads = may_share_heads ? key.dim(1) : block_.heads;
    AttentionOperands operands = {.query = widened(query, block_.heads, queries_),
                                  .key = widened(key, heads, key.dim(2)),
                                  .value = widened(value, heads, value.dim(2))};
    if (operands.query) sources_.push_back(operands.query);
    if (!block_.mask.empty()) operands.mask = spanning(with_hidden_rows_kept(additive_mask()));
    if (!operands.key || !operands.value) operands.obstacle = "its batch cannot be computed";
    return operands;
  }

 private:
  // To broadcast a cache would be to copy it at every step. Where the names are wrong, the operator fails.
  // The result serves only to compare, never as a size.
  Dim trusted(Dim dim) const { return trusts_names_ ? as_declared(dim, rw_.anchor()->graph.root()) : dim; }
  bool same(Dim a, Dim b) const { return provably_equal(a, b) || provably_equal(trusted(a), trusted(b)); }
  // From opset 24 on, a mask that is too short is padded, so a wrong name would go unnoticed.
  bool has_length_of_keys(Dim dim) const { return rw_.opset() < 24 ? same(dim, keys_) : provably_equal(dim, keys_); }
  Dim own_keys() const { return block_.key.dim(block_.key_is_transposed ? -1 : -2); }
  ElementType type() const { return block_.result.element_type(); }

  std::string_view obstacle() const {
    if (!suits_float_attributes(type())) return "it is neither float32 nor float16";
    const auto is_positive_float = [](double number) {
      return number > 0 && std::isnormal(static_cast<float>(number));
    };
    if (!is_positive_float(block_.scale) || (block_.softcap != 0 && !is_positive_float(block_.softcap)))
      return "the scale is no positive float";
    const Shape sizes = {batch_, block_.heads, queries_, block_.query.dim(-1), block_.value.dim(-1)};
    const bool has_keys = rw_.is_nonempty(keys_) || has_elements(rw_, block_.value);
    if (!has_keys || !std::ranges::all_of(sizes, [&](Dim size) { return rw_.is_nonempty(size); }))
      return "the batch or a sequence may be empty, which the onnxruntime target rules out";
    const bool keys_fit = provably_at_least(own_keys(), 2) || same(own_keys(), keys_);
    if (!block_.mask.empty() && !keys_fit) return "the mask may broadcast a single key";
    for (const MaskStep& step : block_.mask) {
      if (step.operand && step.operand.rank() < 0) return "a mask's rank is unknown";
      if (step.kind != StepKind::Add && !can_be_added(step)) return "scores are set to a number that may not hide them";
    }
    return {};
  }

  // Whether to add the step's number does what setting the scores to it does.
  bool can_be_added(const MaskStep& step) const {
    if (step.number == -kInfinity) return true;
    if (type() != ElementType::Float) return false;
    const bool is_only_fill = block_.mask.size() == 1 && step.kind != StepKind::Floor;
    return step.number <= (is_only_fill ? kBelowScores : kAbsorbsScores);
  }

  Value of_rank_four(Value matrices) const {
    return matrices ? emit_unsqueeze(rw_, matrices, first_axes(4 - matrices.rank())) : Value();
  }

  // Matrices that broadcast to `stack`, as ones that broadcast to [batch, heads].
  Value restacked(Value matrices, const Shape& stack) const {
    if (matrices.rank() <= 2 || provably_equal(stack, Shape{block_.batch, block_.heads})) return matrices;
    Shape own = stack_of(matrices), full = stack;
    own.insert(own.begin(), stack.size() - own.size(), 1);
    Shape result = {block_.batch, block_.heads, matrices.dim(-2), matrices.dim(-1)};
    if (std::ranges::all_of(own, is_one)) {
      full = own;
      result[0] = result[1] = 1;
    } else if (provably_equal(stack.back(), block_.heads)) {
      result[1] = full.back() = own.back();
      if (is_one(product(std::span(own).first(own.size() - 1)))) {
        full = own;
        result[0] = 1;
      }
    }
    if (!provably_equal(own, full)) {
      full.insert(full.end(), {1, 1});
      matrices = expanded(matrices, full);
    }
    return matrices ? emit_reshape(rw_, matrices, result, sources_) : Value();
  }

  // The sizes by which to broadcast `own`, one after the other, for it to become `wanted`.
  Shape missing_sizes(Dim own, Dim wanted) const {
    if (same(own, wanted)) return {};
    const Atom* atom = broadcast_atom(wanted);
    const auto has_it = [&](Value source) { return provably_equal(source.dim(0), wanted); };
    if (atom == nullptr || std::ranges::any_of(sources_, has_it)) return {wanted};
    Shape sizes = atom->operands;
    std::erase_if(sizes, [&](Dim size) { return same(broadcast(own, size), own); });
    return sizes;
  }

  Value widened(Value operand, Dim heads, Dim positions) const {
    std::vector<Shape> targets;
    for (const Dim size : missing_sizes(operand.dim(0), batch_)) targets.push_back({size, 1, 1});
    for (const Dim size : missing_sizes(operand.dim(2), positions)) targets.push_back({1, size, 1});
    if (!same(operand.dim(1), heads)) operand = expanded(operand, {heads, 1, 1});
    if (targets.empty() || !operand) return operand;
    if (!has_merged_heads(operand)) {
      for (const Shape& target : targets) operand = expanded(operand, {target[0], 1, target[1], 1});
      return operand;
    }
    // This way the views stay next to the operator, which can then take them in.
    Value merged = emit_merged_heads(rw_, operand);
    for (const Shape& target : targets) merged = expanded(merged, target);
    return merged ? emit_split_heads(rw_, merged, {merged.dim(0), heads, merged.dim(1), operand.dim(3)}) : Value();
  }

  Value expanded(Value data, const Shape& dims) const {
    return rw_.emit(Op::Expand, {data, emit_dims(rw_, dims, sources_)});
  }

  // Exporters expand a mask over the batch, and cut it to the length of each layer's keys. That would keep layers from
  // sharing it, and the operator from making the keys that it measures.
  Value shareable(Value mask) const {
    for (size_t step = 0; step < kLongestViewChain; ++step) {
      const Node slice = mask.producer(Op::Slice);
      auto ranges = slice ? slice_ranges(slice) : std::nullopt;
      const auto takes_start = [](const SliceRange& range) {
        return range.start == 0 && range.step == 1 && provably_at_least(range.end, 0);
      };
      if (!ranges || !std::ranges::all_of(*ranges, takes_start)) break;
      std::erase_if(*ranges, [&](const SliceRange& range) {
        return provably_at_least(trusted(range.end), trusted(slice.input(0).dim(range.axis)));
      });
      for (SliceRange& range : *ranges) {
        if (range.axis == mask.rank() - 1 && has_length_of_keys(range.end)) range.end = keys_;
      }
      if (!ranges->empty()) return trusts_names_ ? emit_slice(rw_, slice.input(0), *ranges, mask_sources()) : mask;
      mask = slice.input(0);
    }
    const Value unexpanded = mask.producer(Op::Expand).input(0);
    return unexpanded.rank() >= 0 ? unexpanded : mask;
  }

  Value additive_mask() const {
    Value mask;
    for (const MaskStep& step : block_.mask) {
      const Value operand = restacked(shareable(step.operand), step.stack);
      if (step.kind == StepKind::Add) {
        const Value term = step.factor == 1 ? operand : rw_.emit(Op::Mul, {operand, number(step.factor)});
        mask = mask ? rw_.emit(Op::Add, {mask, term}) : term;
        continue;
      }
      const Value earlier = mask ? mask : number(0), fill = number(std::min(step.number, kAbsorbsScores));
      if (step.kind == StepKind::Floor) mask = rw_.emit(Op::Max, {earlier, fill});
      if (step.kind == StepKind::FillTrue) mask = rw_.emit(Op::Where, {operand, fill, earlier});
      if (step.kind == StepKind::FillFalse) mask = rw_.emit(Op::Where, {operand, earlier, fill});
    }
    return mask;
  }

  // ONNX Runtime gives zeros for a row whose mask is all -inf or the lowest number. Written out, the one gives NaN
  // unless there is a guard. The other gives equal weights in float, and in float16, which the runtime computes as
  // float, those of no mask at all.
  Value with_hidden_rows_kept(Value mask) const {
    const double lowest = -float_format(type()).largest, low = range_of_scores(mask).low;
    const bool is_half = type() == ElementType::Float16;
    // A sum with float16's -1024 is only right to within 1.
    constexpr double kLowestPreciseHalf = -1024;
    const double deepest = is_half ? kLowestPreciseHalf : lowest;
    if (!mask || low > deepest || is_causal_mask(mask) || rows_stay_above(mask, std::max(deepest, kAbsorbsScores)))
      return mask;
    const auto row_maxima = [&] { return mask.rank() == 0 ? mask : emit_reduce(rw_, Op::ReduceMax, mask, {-1}, true); };
    if (is_half) {
      const Value shift = block_.zeroes_hidden_rows ? rw_.emit(Op::Max, {row_maxima(), number(lowest)}) : row_maxima();
      return rw_.emit(Op::Sub, {mask, shift});
    }
    const Node node = mask.producer();
    const Node factor = node.input(0).producer();
    const bool is_switch = factor.is(Op::Cast) ? !is_float(factor.input(0).element_type())
                                               : factor.is(Op::Sub) && single_number(factor.input(0)) == 1.0;
    if (node.is(Op::Mul) && is_switch && number_operand(node, 1) == lowest)
      return rw_.emit(Op::Mul, {node.input(0), number(lowest / 2)});
    if (low == lowest || block_.zeroes_hidden_rows) return lifted(mask);
    return rw_.emit(Op::Add, {lifted(mask), rw_.emit(Op::Mul, {row_maxima(), number(0)})});
  }

  // Halves the lowest floats and keeps the order of all. One step up would not do, as GPU kernels multiply by log2(e).
  Value lifted(Value mask) const {
    const double lowest = -float_format(type()).largest;
    const Node where = mask.producer(Op::Where);
    for (const size_t slot : {1U, 2U}) {
      const auto fill = single_number(where.input(slot));
      if (!fill || *fill > lowest || range_of_scores(where.input(3 - slot)).low <= kAbsorbsScores) continue;
      if (*fill == -kInfinity) return mask;
      Values inputs = where.inputs();
      inputs[slot] = number(lowest / 2);
      return rw_.emit(Op::Where, inputs);
    }
    const Value half = rw_.emit(Op::Mul, {mask, number(0.5)});
    return rw_.emit(Op::Max, {mask, rw_.emit(Op::Add, {half, number(kAbsorbsScores)})});
  }

  // Runtimes do not broadcast a mask along its last two axes. Layers with equal dims share the Expand.
  Value spanning(Value mask) const {
    if (mask.rank() >= 2 && same(mask.dim(-2), queries_) && has_length_of_keys(mask.dim(-1))) return mask;
    return rw_.emit(Op::Expand, {mask, emit_dims(rw_, {queries_, keys_}, mask_sources())});
  }

  // The number of cached keys is read off the inputs. To measure the joined keys would keep the operator from making
  // them.
  Values mask_sources() const {
    if (!trusts_names_ || !keys_.depends_only_on_inputs()) return sources_;
    Values sources = sources_;
    std::erase_if(sources, [&](Value source) { return source == block_.key || source == block_.value; });
    const auto inputs = cache_inputs(rw_.anchor()->graph.root());
    for (const Dim symbol : symbols_of(keys_.resolved())) {
      const auto has_it = [&](Dim dim) { return dim.resolved() == symbol; };
      const auto input = std::ranges::find_if(
          inputs, [&](Value each) { return each.shape() != nullptr && std::ranges::any_of(*each.shape(), has_it); });
      if (input != inputs.end()) sources.push_back(*input);
    }
    return sources;
  }

  Value number(double value) const { return rw_.scalar(block_.result, value); }

  Rewriter& rw_;
  const AttentionBlock& block_;
  Values sources_;  // Dims are read off these. To read them off the scores would keep the block alive.
  bool trusts_names_ = false;
  Dim batch_, queries_, keys_;
};

// The tensor of which this is a view that splits heads, so that a Reshape alone merges them; else null.
Value unsplit_source(Value split) {
  if (split.rank() != 4) return {};
  const std::vector<Node> chain = view_chain(split.producer(), false);
  for (size_t length = 1; length <= chain.size(); ++length) {
    const View merging = view_of(std::span(chain).first(length)).transposed({0, 2, 1, 3});
    if (merging && !merging.moves_elements()) return chain[length - 1].input(0);
  }
  return {};
}

// The run of heads that this is, as when one projection makes those of queries, keys and values.
std::optional<Piece> run_of_heads(Value split) {
  const auto piece = piece_of(split);
  const bool is_run = piece && piece->axis == 1 && !piece->drops_axis && unsplit_source(piece->whole);
  return is_run && piece->begin.is_constant() && piece->end.is_constant() && split.dim(3).is_constant() ? piece
                                                                                                        : std::nullopt;
}

}  // namespace

Dim as_declared(Dim dim, Graph root) {
  const std::vector<Dim> symbols = symbols_of(dim.resolved());
  std::vector<std::pair<std::string_view, Dim>> firsts;
  for (const Value input : cache_inputs(root)) {
    const auto declared = declared_dims(input);
    for (int64_t axis = 0; axis < std::ssize(declared); ++axis) {
      const std::string_view name = declared[axis].name;
      if (name.empty()) continue;
      const Dim own = input.dim(axis).resolved();
      const auto first = std::ranges::find_if(firsts, [&](const auto& entry) { return entry.first == name; });
      if (first == firsts.end()) {
        firsts.emplace_back(name, own);
      } else if (std::ranges::count(symbols, own) > 0) {
        dim = substitute(dim.resolved(), own, first->second);
      }
    }
  }
  return dim;
}

AttentionOperands emit_attention_operands(Rewriter& rw, const AttentionBlock& block) {
  return OperandEmitter(rw, block).emit();
}

std::pair<Value, Value> emit_unrepeated_heads(Rewriter& rw, Value key, Value value) {
  const Value key_heads = unrepeated_heads(key), value_heads = unrepeated_heads(value);
  if (!key_heads || !value_heads || !provably_equal(key_heads.dim(1), value_heads.dim(1))) return {};
  const auto squeezed = [&](Value heads) {
    if (heads.rank() == 4) return heads;
    const Value source = reshaped_input(heads.producer());
    return has_shape(source, {heads.dim(0), heads.dim(1), heads.dim(3), heads.dim(4)}) ? source
                                                                                       : emit_squeeze(rw, heads, {2});
  };
  return {squeezed(key_heads), squeezed(value_heads)};
}

std::string_view obstacle_to_taking_in(const Rewriter& rw, const KeyValueCache& cache, Node attention) {
  // What is appended may itself be the cache. New keys are told from it by coming with the queries.
  const auto symbols = [&](Dim dim) { return symbols_of(as_declared(dim, attention->graph.root())); };
  const Dim count = cache.new_key.dim(2);
  const std::vector<Dim> of_queries = symbols(attention.input(0).dim(-2));
  const auto counts_queries = [&](Dim symbol) { return std::ranges::count(of_queries, symbol) > 0; };
  const bool is_reversed = is_cached(cache.new_key) && !is_cached(cache.past_key);
  const bool are_new = !is_reversed && rw.is_nonempty(count) && std::ranges::all_of(symbols(count), counts_queries);
  if (!are_new && !provably_positive(count)) return "there may be no new keys";
  const Values& inputs = attention.inputs();
  if (std::ranges::count(inputs, cache.present_key) + std::ranges::count(inputs, cache.present_value) > 2)
    return "another operand needs the joined keys or values";
  return {};
}

Outcome replace_with_cache(Rewriter& rw, const KeyValueCache& cache, Node attention, const Values& results) {
  return rw.replace_values(std::array{std::pair{attention.output(), results[0]},
                                      std::pair{cache.present_key, results[1]},
                                      std::pair{cache.present_value, results[2]}});
}

bool has_merged_heads(Value split) { return unsplit_source(split) || run_of_heads(split); }

Value emit_merged_heads(Rewriter& rw, Value split) {
  if (const auto run = run_of_heads(split)) {
    const Value whole = emit_merged_heads(rw, run->whole);
    return whole ? emit_piece(rw, {whole, 2, run->begin * split.dim(3), run->end * split.dim(3)}) : Value();
  }
  const Shape merged = {split.dim(0), split.dim(2), split.dim(1) * split.dim(3)};
  Value source = unsplit_source(split);
  if (!source || reshape_targets(source.shape(), merged).empty()) source = emit_transpose(rw, split, {0, 2, 1, 3});
  return has_shape(source, merged) ? source : emit_reshape(rw, source, merged, {split});
}

Value emit_split_heads(Rewriter& rw, Value merged, const Shape& split) {
  return emit_transpose(rw, emit_reshape(rw, merged, {split[0], split[2], split[1], split[3]}, {merged}), {0, 2, 1, 3});
}

Value emit_block_result(Rewriter& rw, const AttentionBlock& block, Value result) {
  return block.result.rank() == 4 ? result
                                  : emit_reshape(rw, result, *block.result.shape(), {result, block.query, block.value});
}

}  // namespace onnxtrim
