#pragma once

#include <list>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "analysis/rounding.h"
#include "onnx/schema_history.h"
#include "rewrite/duplicates.h"
#include "rewrite/rule.h"
#include "rewrite/size_budget.h"
#include "rewrite/transaction.h"
#include "rewrite/weight_packing.h"
#include "rewrite/worklist.h"

namespace onnxtrim {

class Lowering;
struct Target;
enum class Limit : uint8_t;

// How a rule fared when it was tried only to see what stops it.
struct DryRun {
  bool would_commit = false;
  int64_t size_limit_needed = 0;  // It is 0 if the size budget has room for the new constants.
  std::string reason;
};

// A node as it is to be built anew. Where the values between several nodes change, as when a scale moves through them,
// drafts see to it that nothing inferred about the old values survives.
struct Draft {
  Node node;
  Values inputs;
  Attributes attributes;
  Value stand_in;  // If this is set, the node goes and its readers read this.
  Value addend;    // If this is set, an Add of it follows the node.

  // Returns false, and changes nothing, if the value is null.
  bool set_input(size_t slot, Value value);
};

// The transaction that a rule works in. The rule emits and edits, and ends with one commit: any function here that can
// return Outcome::Changed. Otherwise all that it did is undone. A commit is refused if something could not be emitted,
// if a type would change, if a rule that rounds would change a fragile value, if ONNX Runtime would lack a kernel, if
// the next tool would be harmed, if the target would refuse more, or if the new constants would make the file too
// large. Else it keeps names, removes what has died, and queues the neighbours.
class Rewriter : public Transaction {
 public:
  Rewriter(Model& model, Analysis& analysis, RoundingGuard& rounding, Schemas& schemas, Worklist& worklist,
           SizeBudget& budget, const Options& options, Lowering* lowering = nullptr)
      : Transaction(model, &analysis),
        rounding_(rounding),
        schemas_(schemas),
        worklist_(worklist),
        budget_(budget),
        options_(options),
        lowering_(lowering) {}

  const Options& options() const { return options_; }
  int opset() const { return anchor().opset(); }
  int64_t nodes_ever_made() const { return static_cast<int64_t>(model_.node_count()); }
  // Whether the specification has the operator at this opset, for this type of its first input (Where's second).
  bool can_emit(Op op, ElementType type);
  // This is for a rule that rounds only in some of its forms, and so is not marked kRounds.
  bool may_round(Value value) const { return !options_.exact && !rounding_.is_fragile(value); }
  // Whether the model must stay as fit for a converter, a quantizer and float16 as it is: so in the default tier.
  bool spares_next_tool() const { return spares_next_tool_; }
  // What the model has to run on; see target/target.h. Without a target, this has everything.
  const Target& target() const;
  // Whether a batch or a sequence of this size has elements: provably, or because the target assumes that of those in
  // the model's inputs. It is not to be asked of a cache, which starts out empty.
  bool is_nonempty(Dim size) const;
  // The first of the target's limits that the node breaks.
  Limit limit_broken_by(Node node) const;

  // The result is inferred, and folded if the inputs are constant. It is null if the opset lacks the operator
  // for these types, or the first input is null; the commit then declines. Later null inputs are omitted ones.
  Value emit(Op op, const Values& inputs, Attributes attributes = {});
  Values emit_outputs(Op op, const Values& inputs, Attributes attributes, size_t output_count);
  // Emits an operator of another domain, which the model then imports at version 1 unless it already does.
  Values emit_custom(std::string_view domain, std::string_view op_type, const Values& inputs, Attributes attributes,
                     size_t output_count = 1);
  // Emits another node of this one's operator, which takes its name.
  Values emit_like(Node node, const Values& inputs, Attributes attributes);
  // Emits the body that the specification gives for the node, and returns a value for each of the node's outputs.
  // The result is empty if there is no body for its opset, types and ranks.
  Values emit_function_body(Node node);
  // As emit(), but the result is null unless it is a constant.
  Value fold(Op op, const Values& inputs, Attributes attributes = {});
  // A null tensor gives null, and the commit then declines.
  Value constant(const Tensor& data);
  Value ints(const Ints& numbers);
  // The scalar has `like`'s element type.
  Value scalar(Value like, double number);
  // The draft is at first the node as it is. Readers outside the drafted nodes must see no difference.
  Draft& draft(Node node);

  // Commits the drafts, or the edits so far as they are.
  Outcome commit();
  // Every reader of the node's outputs reads these instead. An output that nobody reads may get null.
  Outcome replace(Node node, Value by);
  Outcome replace(Node node, const Values& by);
  // Each pair is an old value and a new one. A new value must be available wherever the old one is read.
  Outcome replace_values(std::span<const std::pair<Value, Value>> pairs);
  // Changes a node in place. Its outputs must keep their values.
  Outcome modify(Node node, const Values& inputs, Attributes attributes);
  Outcome set_input(Node node, size_t slot, Value value);
  // Each pair is a use and the equivalent value that it reads from now on.
  Outcome redirect(std::span<const std::pair<Use, Value>> pairs);
  // The pattern is there, but this keeps it from being rewritten.
  Outcome decline(std::string_view reason);

  // The rest is for those who run rules, and not for the rules.
  const Model& model() const { return model_; }
  // Starts a transaction with this node as the anchor. In a dry run every commit is refused.
  void begin(Node node, DryRun* dry_run = nullptr);
  // Runs the rule at the anchor, under the guards that its flags ask for.
  Outcome apply(const Rule& rule);
  // Returns whether the graph had been touched.
  bool roll_back();
  // Runs verify() if the options ask for it.
  void verify_after(std::string_view edit) const;
  // Removes the value's producer, or its data, if nothing reads it any more; and so on upwards.
  void release(Value value);
  void erase(Node node);
  void merge_equal_constants(bool enabled) { merges_constants_ = enabled; }
  void keep_weight_packing() { packing_ = WeightPacking(model_); }
  // Lets an equal initializer stand in for this one. Returns the one that stays.
  Value merge_constant(Value initializer);

 private:
  friend class Lowering;  // It runs further rules inside the transaction of a lowering.

  struct Edit {
    Values added;                                       // Values that gain readers.
    Values dropped;                                     // Values that lose one reader each.
    Values replaced;                                    // Values that lose all.
    Node modified;                                      // It reads `added` from now on.
    std::span<const std::pair<Use, Value>> redirected;  // Each use that is to read another value, or none.
  };
  Value first_fragile(const Values& changed) const;
  bool admit(const Edit& edit);
  std::string missing_kernel(const Edit& edit) const;
  std::string harm_to_target(const Edit& edit, const Values& kept);
  Value equal_constant(Value initializer);
  bool changes_packing(const Edit& edit, const Values& kept) const;
  void erase_needless_nodes(const Values& kept);
  bool pay_for_constants(const Edit& edit, const Values& kept);
  void conclude(const Edit& edit);
  Values build(const Draft& draft);
  Outcome commit_drafts();
  void pass_on(Value old_value, Value new_value);

  RoundingGuard& rounding_;
  Schemas& schemas_;
  Worklist& worklist_;
  SizeBudget& budget_;
  const Options& options_;
  Lowering* lowering_;  // It is null unless there is a target with limits.
  SchemaHistory history_;
  DuplicateConstants duplicate_constants_;
  WeightPacking packing_;
  bool merges_constants_ = true;

  size_t first_new_value_ = 0;
  std::vector<Node> new_nodes_;
  Values new_constants_;
  std::list<Draft> drafts_;
  Values spent_constants_;  // The last rule may look at these until it returns.
  bool has_failed_ = false;
  bool rule_rounds_ = false;
  bool rule_lowers_ = false;
  bool spares_next_tool_ = false;
  DryRun* dry_run_ = nullptr;
};

}  // namespace onnxtrim
