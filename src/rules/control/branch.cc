// If, and what its branches hand out.
#include <algorithm>
#include <array>
#include <ranges>
#include <unordered_map>

#include "base/hash.h"
#include "ir/journal.h"
#include "rewrite/rewriter.h"
#include "rules/families.h"

namespace onnxtrim {
namespace {

RULE(inline_decided_if, "If with a known condition -> that branch", .roots = {Op::If},
     .onnxsim_names = "eliminate_if_with_const_cond");
Outcome inline_decided_if(Rewriter& rw, Node node) {
  const Graph branch = taken_branch(node);
  if (!branch) return kNoMatch;
  rw.inline_branch(branch);
  return rw.replace(node, branch.outputs());
}

// Inference gives an output a rank that one branch lacks only if the graph cannot run on that branch's result.
RULE(inline_only_viable_branch, "If whose readers can take the rank of only one branch -> that branch",
     .roots = {Op::If});
Outcome inline_only_viable_branch(Rewriter& rw, Node node) {
  const Graph if_true = branch_of(node, true), if_false = branch_of(node, false);
  if (!if_true || !if_false || taken_branch(node)) return kNoMatch;
  bool ranks_differ = false;
  for (const Value output : node.outputs()) {
    if (!output.is_used()) continue;
    const int64_t one = if_true.outputs()[output->index].rank(), other = if_false.outputs()[output->index].rank();
    if (one == other || one < 0 || other < 0) continue;
    ranks_differ = true;
    if (output.rank() != one && output.rank() != other) continue;
    const Graph branch = output.rank() == one ? if_true : if_false;
    rw.inline_branch(branch);
    return rw.replace(node, branch.outputs());
  }
  return ranks_differ ? rw.decline("its branches differ in rank, and its readers may run on either") : kNoMatch;
}

RULE(swap_negated_branches, "If(Not(c), a, b) -> If(c, b, a)", .roots = {Op::If});
Outcome swap_negated_branches(Rewriter& rw, Node node) {
  const Value condition = node.input(0).producer(Op::Not).input(0);
  const Graph if_true = branch_of(node, true), if_false = branch_of(node, false);
  if (!condition || !if_true || !if_false) return kNoMatch;
  return rw.modify(node, {condition}, {{"else_branch", if_true}, {"then_branch", if_false}});
}

RULE(drop_unread_if_output, "an output of If that nothing reads -> nothing", .roots = {Op::If}, .flags = kLate);
Outcome drop_unread_if_output(Rewriter& rw, Node node) {
  const Selection unread = unread_outputs(node);
  const Graph if_true = branch_of(node, true), if_false = branch_of(node, false);
  if (!if_true || !if_false || std::ranges::count(unread, true) == 0 || std::ranges::count(unread, false) == 0)
    return kNoMatch;
  rw.remove_outputs(node, unread);
  rw.remove_results(if_true, unread);
  rw.remove_results(if_false, unread);
  return rw.commit();
}

RULE(bypass_if_for_equal_results, "If(c, x, x) -> x, for each output", .roots = {Op::If}, .flags = kLate);
Outcome bypass_if_for_equal_results(Rewriter& rw, Node node) {
  const Graph if_true = branch_of(node, true), if_false = branch_of(node, false);
  if (!if_true || !if_false) return kNoMatch;
  std::vector<std::pair<Value, Value>> pairs;
  for (const Value output : node.outputs()) {
    if (!output.is_used()) continue;
    const Value one = if_true.outputs()[output->index], other = if_false.outputs()[output->index];
    if (one == other) {
      pairs.emplace_back(output, one);
    } else if (one.is_constant() && other.is_constant() && one.constant() == other.constant()) {
      pairs.emplace_back(output, rw.constant(one.constant()));
    }
  }
  return pairs.empty() ? kNoMatch : rw.replace_values(pairs);
}

// Pairs each node with a number that it shares with those in other branches that compute the same from outer values.
std::vector<std::pair<uint64_t, Node>> hash_computations(Graph branch) {
  std::vector<std::pair<uint64_t, Node>> hashed;
  std::unordered_map<uint32_t, uint64_t> results;
  for (const Node node : branch.nodes()) {
    auto hash = static_cast<uint64_t>(node.op());
    for (const Value input : node.inputs()) {
      if (!input) continue;
      const auto result = results.find(input->id);
      hash = hash_mix(hash, result != results.end() ? result->second : input->id);
    }
    for (const Value output : node.outputs()) {
      if (output) results.emplace(output->id, hash_mix(hash, output->index));
    }
    hashed.emplace_back(hash, node);
  }
  return hashed;
}

bool computes_the_same(Node a, Node b) {
  const auto both_or_neither = [](Value x, Value y) { return !x == !y; };
  return a.inputs() == b.inputs() && same_operation(a, b) &&
         std::ranges::equal(a.outputs(), b.outputs(), both_or_neither);
}

// Such a node runs whatever the condition is, so it may even be one that can fail.
// Equal branches are emptied this way, and the If then goes.
RULE(hoist_node_of_both_branches, "a node in both branches of an If -> one before it", .roots = {Op::If},
     .flags = kLate);
Outcome hoist_node_of_both_branches(Rewriter& rw, Node node) {
  constexpr int kMostCandidates = 16;
  const Graph if_true = branch_of(node, true), if_false = branch_of(node, false);
  if (!if_true || !if_false) return kNoMatch;
  std::unordered_map<uint64_t, std::vector<Node>> others;
  for (const auto& [hash, other] : hash_computations(if_false)) {
    if (others[hash].size() < kMostCandidates) others[hash].push_back(other);
  }
  bool has_hoisted = false;
  for (const auto& [hash, inner] : hash_computations(if_true)) {
    const auto candidates = others.find(hash);
    if (candidates == others.end() || !is_independent_of_body(inner)) continue;
    const auto duplicate = std::ranges::find_if(candidates->second, [one = inner](Node other) {
      return !other->erased && computes_the_same(one, other) && is_independent_of_body(other);
    });
    if (duplicate == candidates->second.end()) continue;
    rw.hoist(inner);
    rw.move_uses(*duplicate, inner.outputs());
    rw.remove_node(*duplicate);
    has_hoisted = true;
  }
  return has_hoisted ? rw.commit() : kNoMatch;
}

// Runtimes fuse other operators with what comes before them.
constexpr OpSet kSinkable({Op::Concat, Op::Gather, Op::Slice, Op::Transpose}, kReshapes | kReduces);

// Whether the branch computes the value and could hand it out without an Identity. MNN loses track of some results that
// their branch also reads.
bool can_become_result(Value value, Graph branch) {
  const bool is_computed_here = value.producer() && value->graph == branch;
  const bool is_known = value.is_constant() || (value && value->contents.elements);
  return is_computed_here && !is_known && !has_trait(value.producer().op(), kQuantizes) && value.has_single_use();
}

// Some converters need both branches to give one shape.
bool look_alike(Value a, Value b) {
  const auto alike = [](Dim x, Dim y) { return x.constant() == y.constant(); };
  const bool have_one_type = is_computable(a.element_type()) && a.element_type() == b.element_type();
  return have_one_type && a.shape() != nullptr && b.shape() != nullptr &&
         std::ranges::equal(*a.shape(), *b.shape(), alike);
}

// Returns the slots in which two nodes that end their branches differ, or none unless they could be one node after the
// If.
std::vector<size_t> differing_operands(Node one, Node other) {
  constexpr size_t kMostOperands = 8;
  if (!kSinkable.contains(one.op()) || !other || !same_operation(one, other)) return {};
  const bool have_few_operands = one.inputs().size() <= kMostOperands && one.inputs().size() == other.inputs().size();
  if (!have_few_operands || one.outputs().size() != 1 || other.outputs().size() != 1) return {};
  std::vector<size_t> slots;
  for (size_t slot = 0; slot < one.inputs().size(); ++slot) {
    const Value a = one.input(slot), b = other.input(slot);
    if (a == b) continue;
    if (!can_become_result(a, one->graph) || !can_become_result(b, other->graph) || !look_alike(a, b)) return {};
    slots.push_back(slot);
  }
  return slots;
}

// Returns the node that now gives this output's value after the If, which hands out its operands instead.
Node sink_last_node(Rewriter& rw, Node node, size_t index) {
  const std::array branches = {branch_of(node, true), branch_of(node, false)};
  const auto last_node = [&](Graph branch) {
    const Value result = branch.outputs()[index];
    return result.has_single_use() && result->graph == branch ? result.producer() : Node();
  };
  const std::array last = {last_node(branches[0]), last_node(branches[1])};
  const Value output = node.output(index);
  const std::vector<size_t> slots = output.is_used() ? differing_operands(last[0], last[1]) : std::vector<size_t>();
  for (const size_t slot : slots) {
    const size_t position = slot == slots[0] ? index : node.outputs().size();
    for (size_t side = 0; side < branches.size(); ++side) {
      const Value operand = last[side].input(slot);
      rw.set_result(branches[side], position, operand, operand->name);
    }
    rw.connect(last[0], slot, rw.add_output(node, position));
  }
  if (slots.empty()) return {};
  note_merge(last[1], last[0]);
  rw.remove_node(last[1]);
  rw.move_node(last[0], node->next);
  rw.succeed(output, last[0].output());
  return last[0];
}

RULE(sink_node_of_both_branches, "a view or reduction that ends both branches of an If -> one after it",
     .roots = {Op::If}, .flags = kLate);
Outcome sink_node_of_both_branches(Rewriter& rw, Node node) {
  if (!branch_of(node, true) || !branch_of(node, false)) return kNoMatch;
  std::vector<Node> sunk;
  for (size_t index = 0; index < node.outputs().size(); ++index) {
    while (const Node last = sink_last_node(rw, node, index)) sunk.push_back(last);
  }
  if (sunk.empty()) return kNoMatch;
  rw.infer(node);
  for (const Node last : std::views::reverse(sunk)) rw.infer(last);
  return rw.commit();
}

// Those that look at every output wait, or they would do so again for each one that loses its reader.

}  // namespace

std::span<const Rule> branch_rules() {
  return kRuleTable<inline_decided_if_rule, inline_only_viable_branch_rule, swap_negated_branches_rule,
                    drop_unread_if_output_rule, bypass_if_for_equal_results_rule, hoist_node_of_both_branches_rule,
                    sink_node_of_both_branches_rule>;
}

}  // namespace onnxtrim
