// Optional inputs of RNN, GRU and LSTM that only spell out the default.
#include <algorithm>

#include "analysis/recurrent_layer.h"
#include "ops/contents.h"
#include "ops/operands.h"
#include "rewrite/rewriter.h"
#include "rules/families.h"

namespace onnxtrim {
namespace {

RULE(drop_zero_initial_state, "initial_h or initial_c of zeros -> omitted", .roots = OpSet::with_trait(kRecurs));
Outcome drop_zero_initial_state(Rewriter& rw, Node node) {
  for (const RecurrentSlot slot : {kInitialH, kInitialC}) {
    if (uniform_number(node.input(slot)) == 0.0) return rw.set_input(node, slot, {});
  }
  return kNoMatch;
}

// Needs: every length is that of the time axis.
RULE(drop_full_sequence_lens, "sequence_lens of the full length -> omitted", .roots = OpSet::with_trait(kRecurs));
Outcome drop_full_sequence_lens(Rewriter& rw, Node node) {
  const Dim steps = node.input(0).dim(node.int_attribute("layout", 0) != 0 ? 1 : 0);
  auto lengths = known_elements(node.input(kSequenceLens));
  const auto progression = lengths ? std::nullopt : progression_of(node.input(kSequenceLens));
  if (progression && progression->strides == Shape{0}) lengths = Shape{progression->base};
  if (!lengths || !std::ranges::all_of(*lengths, [&](Dim length) { return provably_equal(length, steps); }))
    return kNoMatch;
  // Over no steps, ONNX Runtime's final state depends on whether lengths are given.
  if (may_be_zero(steps) && (node.input(kInitialH) || node.input(kInitialC)))
    return rw.decline("the sequence may be empty");
  return rw.set_input(node, kSequenceLens, {});
}

}  // namespace

std::span<const Rule> recurrence_rules() {
  return kRuleTable<drop_zero_initial_state_rule, drop_full_sequence_lens_rule>;
}

}  // namespace onnxtrim
