#include "rewrite/rewriter.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <ranges>

#include "ir/verify.h"
#include "ops/contents.h"
#include "ops/operands.h"
#include "rewrite/lowering.h"
#include "rewrite/missing_kernel.h"
#include "rewrite/next_tool.h"
#include "rewrite/runtime_faults.h"
#include "symbolic/nonempty.h"
#include "tensor/numbers.h"

namespace onnxtrim {
namespace {

constexpr std::string_view kUnstorable = "the replacement cannot be stored";

bool is_unread(Node node) { return std::ranges::none_of(node.outputs(), &Value::is_used); }

bool may_have_same_type(Value a, Value b) {
  const auto differ = [](auto x, auto y) { return x != y && x != decltype(x){} && y != decltype(y){}; };
  if (differ(a->type.kind, b->type.kind) || differ(a->type.element, b->type.element)) return false;
  if (a.shape() == nullptr || b.shape() == nullptr) return true;
  return std::ranges::equal(*a.shape(), *b.shape(), [](Dim x, Dim y) { return x == y || !provably_different(x, y); });
}

// Whether readers that were inferred from `old_value` would find out anything new.
bool tells_more(Value new_value, Value old_value) {
  if (new_value.is_constant() || old_value.is_constant()) return !old_value.is_constant();
  const Contents &now = new_value->contents, &before = old_value->contents;
  return new_value->type != old_value->type || now.elements != before.elements ||
         now.progression != before.progression || !now.fill != !before.fill;
}

void discard(Value initializer) {
  initializer->stored = {};
  initializer->stored_sparse = {};
  initializer->contents = {};
}

// A weight that comes out of another one is named after it.
Value largest_constant(const Values& inputs) {
  return inputs.empty() ? Value() : std::ranges::max(inputs, {}, [](Value input) { return input.constant().count(); });
}

int64_t id_of(Value value) { return value ? int64_t{value->id} : -1; }

// `kept` is sorted by id.
bool is_needed(Value value, const Values& kept) {
  return value && (value.is_used() || std::ranges::binary_search(kept, id_of(value), {}, id_of));
}

// The limit on one tensor under which the budget, which is a copy, would take these constants. It is 0 if it does now.
int64_t size_limit_needed(const Values& constants, const Values& kept, SizeBudget budget,
                          const std::function<int64_t()>& freed) {
  int64_t largest = 0, added = 0;
  for (const Value value : constants) {
    if (!value->stored || !is_needed(value, kept)) continue;
    largest = std::max(largest, value->stored.byte_size());
    added += value->stored.byte_size();
  }
  return added <= kNegligibleBytes || budget.spend(largest, added, freed()) ? 0 : largest;
}

// The numbers to use in place of a target whose -1 is known, since a -1 cannot be resolved beside a dim of 0.
std::optional<Ints> target_without_rest(Node reshape) {
  auto target = constant_ints(reshape.input(1));
  const auto rest = target ? std::ranges::find(*target, -1) : Ints::iterator();
  if (!target || rest == target->end()) return std::nullopt;
  *rest = reshape.output().dim(rest - target->begin()).constant().value_or(0);
  return *rest > 0 ? target : std::nullopt;
}

}  // namespace

bool Draft::set_input(size_t slot, Value value) {
  if (!value) return false;
  inputs.resize(std::max(inputs.size(), slot + 1));
  if (inputs[slot] && value->name.empty()) value->name = inputs[slot]->name;
  inputs[slot] = value;
  return true;
}

bool Rewriter::can_emit(Op op, ElementType type) {
  if (opset() < first_opset(op) || opset() > kNewestOpset) return false;
  return type == ElementType::Undefined || schemas_.accepts(op, opset(), type, op == Op::Where ? 1 : 0);
}

const Target& Rewriter::target() const {
  static const Target unlimited;
  return lowering_ != nullptr ? lowering_->target() : unlimited;
}

bool Rewriter::is_nonempty(Dim size) const {
  return target().assumes_nonempty ? positive_if_inputs_are(size) : provably_positive(size);
}

Limit Rewriter::limit_broken_by(Node node) const {
  return lowering_ != nullptr ? find_breach(target(), node).limit : Limit::None;
}

void Rewriter::begin(Node node, DryRun* dry_run) {
  // A rule computes one weight by way of a dozen constants, whose records would outweigh the model's.
  for (const Value value : spent_constants_) model_.recycle(value);
  spent_constants_.clear();
  dry_run_ = dry_run;
  keep();
  insert_before(node);
  first_new_value_ = model_.value_count();
  new_nodes_.clear();
  new_constants_.clear();
  drafts_.clear();
  has_failed_ = false;
  rule_rounds_ = false;
  rule_lowers_ = false;
  spares_next_tool_ = false;
}

Outcome Rewriter::apply(const Rule& rule) {
  rule_rounds_ = (rule.flags & kRounds) != 0;
  spares_next_tool_ = !options_.aggressive && (rule.flags & (kAggressive | kByName | kLowers)) == 0;
  return lowering_ != nullptr ? lowering_->apply(*this, rule) : rule.apply(*this, anchor());
}

Value Rewriter::first_fragile(const Values& changed) const {
  const auto found =
      std::ranges::find_if(changed, [&](Value value) { return rule_rounds_ && rounding_.is_fragile(value); });
  return found != changed.end() ? *found : Value();
}

bool Rewriter::roll_back() {
  const bool was_touched = undo() || !new_constants_.empty();
  for (const Value value : new_constants_) discard(spent_constants_.emplace_back(value));
  begin(anchor());
  return was_touched;
}

void Rewriter::verify_after(std::string_view edit) const {
  if (options_.verify_edits) verify(model_, edit);
}

Values Rewriter::emit_outputs(Op op, const Values& inputs, Attributes attributes, size_t output_count) {
  const size_t typed = op == Op::Where ? 1 : 0;
  has_failed_ |= inputs.size() <= typed || !inputs[0] || !can_emit(op, inputs[typed].element_type());
  if (has_failed_) return Values(output_count);
  std::span<const Value> given = inputs;
  while (!given.back()) given = given.first(given.size() - 1);
  const Node node = builder_.emit(op, given, std::move(attributes), output_count);

  Values outputs = node.outputs();
  const Value source = largest_constant(inputs);
  int64_t given_count = 0;
  for (const Value input : inputs) given_count += input.constant().count();
  for (Value& output : outputs) {
    // Whether a generator is worth storing is for the folder to weigh.
    const Tensor data = output.constant();
    if (!data || (data.count() > given_count && data.byte_size() > kSmallTensorBytes)) continue;
    output = constant(data);
    if (source.is_constant() && source.constant().count() == data.count()) output->name = source->name;
  }
  if (std::ranges::none_of(outputs, [](Value output) { return static_cast<bool>(output.producer()); })) {
    Model::erase_node(node);
    model_.recycle(node);
  } else {
    log_new_node(new_nodes_.emplace_back(node));
    const ElementType type = node.output().element_type();
    has_failed_ |= type != ElementType::Undefined && !schemas_.produces(op, opset(), type, 0);
  }
  return outputs;
}

Value Rewriter::emit(Op op, const Values& inputs, Attributes attributes) {
  return emit_outputs(op, inputs, std::move(attributes), 1)[0];
}

Values Rewriter::emit_custom(std::string_view domain, std::string_view op_type, const Values& inputs,
                             Attributes attributes, size_t output_count) {
  // A function has imports of its own.
  has_failed_ |= inputs.empty() || !inputs[0] || anchor()->graph.root() != model_.graph;
  if (has_failed_) return Values(output_count);
  std::span<const Value> given = inputs;
  while (!given.back()) given = given.first(given.size() - 1);
  const Node node = model_.add_node(anchor(), Op::Unknown, given, std::move(attributes));
  node->domain = domain;
  node->op_type = op_type;
  for (size_t index = 0; index < output_count; ++index) model_.add_output(node, index);
  analysis_->update(node);
  log_new_node(new_nodes_.emplace_back(node));
  return node.outputs();
}

Values Rewriter::emit_like(Node node, const Values& inputs, Attributes attributes) {
  Values outputs = emit_outputs(node.op(), inputs, std::move(attributes), node.outputs().size());
  if (const Node heir = outputs[0].producer()) hand_over(node, heir);
  return outputs;
}

Values Rewriter::emit_function_body(Node node) {
  const std::optional<Model> body = history_.body_of(node);
  if (!body) return {};
  Expansion expansion =
      expand_function(Callees(*body), body->functions[0], node->attributes, node.inputs(), model_, anchor());
  for (const Node added : expansion.nodes) {
    // A node with subgraphs cannot be taken out and put back, as a lowering may need.
    has_failed_ |= rule_lowers_ && !added.subgraphs().empty();
    if (added->graph != anchor()->graph) continue;
    log_new_node(new_nodes_.emplace_back(added));
    // The body may be written for an earlier opset.
    has_failed_ |= rule_lowers_ && !added.is(Op::Constant) && !schemas_.fits(added, false);
    analysis_->update(added);
    if (const auto target = added.is(Op::Reshape) ? target_without_rest(added) : std::nullopt)
      Model::set_input(added, 1, ints(*target));
    // A body computes its axes and sizes, and its nodes are of little use until those are constants.
    for (const Value output : added.outputs()) {
      if (output) output->name.clear();
      if (output.is_constant() && output.constant().count() <= kMostElements)
        Model::replace_uses(output, constant(output.constant().loaded()));
    }
  }
  Values results;
  auto next = expansion.outputs.begin();
  for (const Value output : node.outputs())
    results.push_back(output && next != expansion.outputs.end() ? *next++ : Value());
  return results;
}

Value Rewriter::fold(Op op, const Values& inputs, Attributes attributes) {
  const Value result = emit(op, inputs, std::move(attributes));
  has_failed_ |= !result.is_constant();
  return result.is_constant() ? result : Value();
}

Value Rewriter::constant(const Tensor& data) {
  has_failed_ |= !data;
  return data ? new_constants_.emplace_back(builder_.constant(data)) : Value();
}

Value Rewriter::ints(const Ints& numbers) { return constant(int_list(numbers)); }
Value Rewriter::scalar(Value like, double number) { return constant(scalar_tensor(like.element_type(), number)); }

Draft& Rewriter::draft(Node node) {
  const auto found = std::ranges::find(drafts_, node, &Draft::node);
  if (found != drafts_.end()) return *found;
  return drafts_.emplace_back(Draft{.node = node, .inputs = node.inputs(), .attributes = node->attributes});
}

Outcome Rewriter::decline(std::string_view reason) {
  if (dry_run_ != nullptr)
    dry_run_->reason = has_failed_ ? "its replacement cannot be built for this opset and these operands" : reason;
  return Outcome::Declined;
}

Value Rewriter::equal_constant(Value initializer) {
  const Graph scope = packing_.needs_in_its_graph(initializer) ? initializer->graph : Graph();
  const Value duplicate = duplicate_constants_.find_or_add(initializer, scope);
  return duplicate && !packing_.needs_apart(initializer, duplicate) ? duplicate : Value();
}

Value Rewriter::merge_constant(Value initializer) {
  // An output needs a value of its own anyway, and a documented weight keeps its documentation.
  // In training, ONNX Runtime updates the running statistics in place.
  const auto needs_its_own = [](const Use& use) {
    return use.node.is(Op::Boundary) ||
           (use.node.is(Op::BatchNormalization) && use.slot >= 3 && use.node.outputs().size() > 1);
  };
  const auto is_unique = [&](Value value) {
    const bool is_documented = !value->stored_rest.empty() || (value->declared && !value->declared->rest.empty());
    return !value.is_constant() || is_documented ||
           (value->uses.size() <= 8 && std::ranges::any_of(value->uses, needs_its_own));
  };
  const Value duplicate = merges_constants_ && !is_unique(initializer) ? equal_constant(initializer) : Value();
  if (!duplicate) return initializer;
  Graph home = duplicate->graph;
  while (!encloses(home, initializer->graph)) home = home.parent();
  Model::move_initializer(duplicate, home);
  worklist_.push_readers(initializer, false);
  Model::replace_uses(initializer, duplicate);
  discard(initializer);
  return duplicate;
}

// Says which node of the edit ONNX Runtime could not run. It is empty if there is none.
std::string Rewriter::missing_kernel(const Edit& edit) const {
  std::vector<EditedNode> edited;
  for (const Node node : new_nodes_) {
    if (!node->erased) edited.push_back({node, node.inputs()});
  }
  if (edit.modified) edited.push_back({edit.modified, edit.added});
  if (edited.empty()) return {};
  std::vector<Node> replaced = {anchor(), edit.modified};
  for (const Value value : edit.replaced) replaced.push_back(value.producer());
  const Node node = first_without_kernel(edited, replaced, edit.added);
  return node ? fmt::format("ONNX Runtime has no {} for this type and rank at this opset", node.op_type()) : "";
}

std::string Rewriter::harm_to_target(const Edit& edit, const Values& kept) {
  if (lowering_ == nullptr || rule_lowers_) return {};
  std::vector<std::pair<Node, Breach>> refused;
  const bool replaces_output = std::ranges::any_of(edit.replaced, is_graph_output);
  for (const Node node : new_nodes_) {
    if (node->erased) continue;
    if (Breach breach = find_breach(target(), node, replaces_output)) refused.emplace_back(node, breach);
  }
  return lowering_->harm_of(refused, [&] { return nodes_freed(edit.dropped, edit.replaced, kept); });
}

bool Rewriter::changes_packing(const Edit& edit, const Values& kept) const {
  if (rule_lowers_) return false;
  const auto prevents = [&](Value value) { return is_needed(value, kept) && packing_.would_be_prevented_by(value); };
  // Folding only stores a constant that the runtime would have had too.
  if (std::ranges::any_of(new_constants_, prevents) && std::ranges::none_of(edit.replaced, &Value::is_constant))
    return true;
  if (!packing_.has_deciding_nodes()) return false;
  const auto decides = [&](Node node) { return packing_.is_decided_by(node); };
  return decides(edit.modified) || std::ranges::any_of(nodes_freed(edit.dropped, edit.replaced, kept), decides);
}

// This is the last moment at which a commit can be refused. It declines if it returns false.
bool Rewriter::admit(const Edit& edit) {
  const auto refuse = [&](std::string_view reason) {
    decline(reason);
    return false;
  };
  if (has_failed_) return refuse(kUnstorable);
  Values kept = edit.added;
  std::ranges::sort(kept, {}, id_of);
  erase_needless_nodes(kept);
  if (const std::string reason = missing_kernel(edit); !reason.empty()) return refuse(reason);
  if (const std::string reason = harm_to_target(edit, kept); !reason.empty()) return refuse(reason);
  const Rewiring rewiring{new_nodes_, edit.redirected, [&] { return nodes_freed(edit.dropped, edit.replaced, kept); }};
  std::string_view harm = runtime_fault_after(rewiring);
  if (harm.empty() && spares_next_tool_) harm = harm_to_next_tool(rewiring);
  if (!harm.empty()) return refuse(harm);
  if (changes_packing(edit, kept)) return refuse("ONNX Runtime would multiply by quantized weights in another way");
  if (dry_run_ != nullptr) {
    dry_run_->would_commit = true;
    dry_run_->size_limit_needed = size_limit_needed(new_constants_, kept, budget_,
                                                    [&] { return bytes_freed(edit.dropped, edit.replaced, kept); });
  }
  if (dry_run_ != nullptr || !pay_for_constants(edit, kept)) return refuse(kUnstorable);
  for (const Node node : new_nodes_) {
    if (node->erased || node->domain.empty() || node->graph.root() != model_.graph) continue;
    if (std::ranges::count(model_.opsets, node->domain.str(), &OpsetImport::domain) == 0)
      model_.opsets.push_back({node->domain.str(), 1});
  }
  const auto take_up = [&](Node node) {
    worklist_.push_back(node);
    if (!node->erased) rounding_.note(node);
  };
  for (const Node node : inferred_) {
    take_up(node);
    for (const Graph subgraph : node.subgraphs()) {
      std::ranges::for_each(nodes_within(subgraph), take_up);
    }
  }
  return true;
}

void Rewriter::erase_needless_nodes(const Values& kept) {
  for (const Node node : std::views::reverse(new_nodes_)) {
    const bool is_needless = std::ranges::none_of(node.outputs(), [&](Value out) { return is_needed(out, kept); });
    if (is_needless && !node->erased) take_out(node);
  }
}

// Shares the new constants that it can, and weighs the rest against what the edit frees.
bool Rewriter::pay_for_constants(const Edit& edit, const Values& kept) {
  int64_t largest = 0, added = 0;
  for (const Value value : new_constants_) {
    if (!is_needed(value, kept)) discard(value);
    if (!value->stored) continue;
    const LazyTensor* lazy = value->stored.lazy();
    // What does not come from weights is small, and the next analysis can then see what it holds.
    if (lazy != nullptr && lazy->fingerprint == 0 && value->stored.encoding() == nullptr &&
        value->stored.byte_size() <= budget_.largest_tensor()) {
      value->contents.constant = value->stored = value->stored.loaded();
    }
    const int64_t size = value->stored.byte_size();
    if (size > kNegligibleBytes && merges_constants_ && size <= budget_.largest_tensor() && equal_constant(value))
      continue;
    largest = std::max(largest, size);
    added += size;
  }
  // A larger file is better than one that the target refuses, unless the user has set a limit.
  if (rule_lowers_ && !options_.tensor_size_threshold) return true;
  return added <= kNegligibleBytes || budget_.spend(largest, added, bytes_freed(edit.dropped, edit.replaced, kept));
}

void Rewriter::conclude(const Edit& edit) {
  for (const Value value : let_go_) release(value);
  for (const Value value : edit.dropped) release(value);
  for (const Value value : edit.replaced) release(value);
  for (const Value value : new_constants_) {
    if (value->stored && !value.is_used()) discard(value);
    if (value->stored) merge_constant(value);
    if (!value->stored && !value.is_used()) spent_constants_.push_back(value);
  }
  for (const Node node : std::views::reverse(new_nodes_)) {
    worklist_.push_front(node);
    if (!node->erased) rounding_.note(node);
  }
  for (const Node copy : std::views::reverse(copies_)) {
    if (!copy->erased && !copy.outputs().empty() && is_unread(copy)) erase(copy);
  }
  new_nodes_.clear();
  new_constants_.clear();
  keep();
}

// A new value takes the old one's facts, and its names unless it has some.
void Rewriter::pass_on(Value old_value, Value new_value) {
  if (new_value->id < first_new_value_) return;
  analysis_->inherit(new_value, old_value);
  const Node from = old_value->producer, to = new_value->producer;
  if (new_value->name.empty() || !to) hand_over(old_value, new_value);
  if (from && to && to->name.empty()) hand_over(from, to);
}

Outcome Rewriter::commit() {
  if (!drafts_.empty()) return commit_drafts();
  if (rule_lowers_) return decline("a lowering has to replace its node");
  if (!admit({})) return Outcome::Declined;
  conclude({});
  return Outcome::Changed;
}

Values Rewriter::build(const Draft& draft) {
  if (draft.stand_in) return {draft.stand_in};
  insert_before(draft.node);
  Values outputs = emit_like(draft.node, draft.inputs, draft.attributes);
  if (draft.addend) outputs[0] = emit(Op::Add, {outputs[0], draft.addend});
  return outputs;
}

Outcome Rewriter::commit_drafts() {
  const auto is_apart = [&](const Draft& other) { return other.node->graph != drafts_.front().node->graph; };
  if (std::ranges::any_of(drafts_, is_apart)) return decline("its parts are in different graphs");
  drafts_.sort([](const Draft& a, const Draft& b) { return a.node->position < b.node->position; });

  std::vector<std::pair<Value, Value>> successors;
  const auto update = [&](Value& value) {
    const auto found = std::ranges::find(successors, value, &std::pair<Value, Value>::first);
    if (found != successors.end()) value = found->second;
  };
  for (Draft& next : drafts_) {
    std::ranges::for_each(next.inputs, update);
    update(next.stand_in);
    const Values outputs = build(next);
    for (size_t index = 0; index < outputs.size(); ++index) {
      if (const Value old_value = next.node.output(index)) successors.emplace_back(old_value, outputs[index]);
    }
  }
  const auto is_inside = [&](const Use& use) { return std::ranges::count(drafts_, use.node, &Draft::node) > 0; };
  std::erase_if(successors, [&](const auto& pair) { return std::ranges::all_of(pair.first->uses, is_inside); });
  return replace_values(successors);
}

Outcome Rewriter::replace(Node node, Value by) { return replace(node, Values{by}); }

Outcome Rewriter::replace(Node node, const Values& by) {
  std::vector<std::pair<Value, Value>> pairs;
  for (size_t index = 0; index < node.outputs().size(); ++index) {
    if (node.output(index).is_used()) pairs.emplace_back(node.output(index), index < by.size() ? by[index] : Value());
  }
  return replace_values(pairs);
}

Outcome Rewriter::replace_values(std::span<const std::pair<Value, Value>> pairs) {
  for (const auto& [old_value, new_value] : pairs) {
    if (!new_value || new_value == old_value || old_value->frozen) return decline("it has no replacement");
    if (!may_have_same_type(old_value, new_value)) return decline("its type would change");
  }
  Lowering::Replacements lowered;
  if (rule_lowers_) {
    if (has_failed_ || pairs.empty()) return decline(kUnstorable);
    lowered.assign(pairs.begin(), pairs.end());
    if (const std::string reason = lowering_->complete(*this, lowered); !reason.empty()) return decline(reason);
    if (lowering_->is_chained()) return Lowering::replace_emitted(*this, lowered);
    pairs = lowered;
  }
  Edit edit;
  std::vector<std::pair<Use, Value>> redirected;
  for (const auto& [old_value, new_value] : pairs) {
    edit.replaced.push_back(old_value);
    edit.added.push_back(new_value);
    for (const Use& use : old_value->uses) redirected.emplace_back(use, new_value);
  }
  edit.redirected = redirected;
  if (const Value fragile = first_fragile(edit.replaced)) return decline(rounding_.reason(fragile));
  if (pairs.empty()) return decline(kUnstorable);
  if (!admit(edit)) return Outcome::Declined;
  for (const auto& [old_value, new_value] : pairs) {
    pass_on(old_value, new_value);
    rounding_.pass_on(old_value, new_value);
    worklist_.push_readers(old_value, tells_more(new_value, old_value));
    Model::replace_uses(old_value, new_value);
  }
  conclude(edit);
  return Outcome::Changed;
}

Outcome Rewriter::modify(Node node, const Values& inputs, Attributes attributes) {
  if (rule_lowers_) return replace(node, emit_like(node, inputs, std::move(attributes)));
  std::vector<std::pair<Use, Value>> redirected;
  for (uint32_t slot = 0; slot < std::max(inputs.size(), node.inputs().size()); ++slot)
    redirected.emplace_back(Use{node, slot}, slot < inputs.size() ? inputs[slot] : Value());
  Edit edit{.added = inputs, .dropped = node.inputs(), .modified = node, .redirected = redirected};
  while (!edit.added.empty() && !edit.added.back() && !node.is(Op::Loop)) edit.added.pop_back();
  if (const Value fragile = first_fragile(node.outputs())) return decline(rounding_.reason(fragile));
  if (lowering_ != nullptr) {
    const std::string harm = lowering_->harm_of_modifying(*this, node, edit.added, attributes);
    if (!harm.empty()) return decline(harm);
  }
  if (!admit(edit)) return Outcome::Declined;
  Model::set_inputs(node, edit.added);
  node->attributes = std::move(attributes);
  const bool gained = analysis_->update(node);
  rounding_.note(node);
  for (const Value output : node.outputs()) {
    if (output) worklist_.push_readers(output, gained);
  }
  worklist_.push_front(node);
  conclude(edit);
  return Outcome::Changed;
}

Outcome Rewriter::set_input(Node node, size_t slot, Value value) {
  Values inputs = node.inputs();
  inputs.resize(std::max(inputs.size(), slot + 1));
  inputs[slot] = value;
  return modify(node, inputs, node->attributes);
}

Outcome Rewriter::redirect(std::span<const std::pair<Use, Value>> pairs) {
  if (rule_lowers_) return decline("a lowering has to replace its node");
  Edit edit{.redirected = pairs};
  for (const auto& [use, value] : pairs) {
    if (!value) return decline("it has no replacement");
    edit.dropped.push_back(use.node.input(use.slot));
    edit.added.push_back(value);
  }
  if (const Value fragile = first_fragile(edit.dropped)) return decline(rounding_.reason(fragile));
  if (!admit(edit)) return Outcome::Declined;
  for (const auto& [use, value] : pairs) {
    rounding_.pass_on(use.node.input(use.slot), value);
    Model::set_input(use.node, use.slot, value);
    if (!use.node.is(Op::Boundary)) worklist_.push_front(use.node);
  }
  conclude(edit);
  return Outcome::Changed;
}

void Rewriter::release(Value value) {
  for (Values pending = {value}; !pending.empty();) {
    const Value next = pending.back();
    pending.pop_back();
    if (!next) continue;
    // Many rules wait for a value to have one reader.
    if (next->uses.size() == 1 && next->origin != Origin::Initializer) worklist_.push_readers(next, false);
    if (next.is_used()) continue;
    if (next->origin == Origin::Initializer) discard(next);
    const Node node = next.producer();
    if (!node || node->erased) continue;
    if (!is_unread(node)) {
      worklist_.push_front(node);
      continue;
    }
    const Values read = values_read_by(node);
    pending.insert(pending.end(), read.begin(), read.end());
    Model::erase_node(node);
  }
}

void Rewriter::erase(Node node) {
  const Values read = values_read_by(node);
  Model::erase_node(node);
  for (const Value value : read) release(value);
}

}  // namespace onnxtrim
