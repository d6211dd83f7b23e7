#pragma once

#include <optional>
#include <unordered_map>
#include <unordered_set>

#include "infer/evaluator.h"
#include "ir/liveness.h"
#include "onnx/calls.h"
#include "onnx/schemas.h"
#include "onnxtrim/options.h"

namespace onnxtrim {

// Fills in every value's type and contents from scratch, and learns what the model's operators force.
// The dims belong to this object, so it takes those facts with it when it goes. One at a time per model.
class Analysis {
 public:
  Analysis(Model& model, Schemas& schemas, const Options& options, const MayApproximate& may_approximate = {});
  Analysis(const Analysis&) = delete;
  Analysis& operator=(const Analysis&) = delete;
  ~Analysis();

  // Infers a node that is new or has new inputs, without learning. It says whether an output gained anything.
  bool update(Node node);
  // Gives a new initializer its type and contents.
  static void adopt(Value initializer);
  // Gives a value what is known about another one with the same elements.
  void inherit(Value heir, Value equal);

  // A size of at least 1 that is no other, for an input whose type the caller changes.
  Dim new_input_dim(std::string name) {
    return algebra_.symbol(SymbolKind::InputDim, 0, std::move(name), {1, kLargestDim});
  }

  bool has_refused(Node node) const { return evaluator_.has_refused(node); }

 private:
  // analysis.cc
  void declare_inputs(Graph root, bool trust_names);
  void infer_graph(Graph graph);
  bool infer_node(Node node);
  void infer_types(Inference& in, const Operator* op);
  bool record(Value value, Type type, Contents contents);
  void merge(std::vector<Dim>& dims, const std::vector<Dim>& earlier, Value value);
  void name_unknown_elements(Value value, const Type& type, Contents& contents);
  void forget(Graph graph);

  // control_flow.cc
  static Type exported(Value value, Node owner);
  void infer_if(Inference& in);
  void infer_loop(Inference& in);
  void infer_scan(Inference& in);
  void infer_opaque_bodies(Node node);
  void narrow_fork(Inference& in);
  struct Carried {
    size_t input, output;  // These index the body's inputs and outputs.
    Type initial;
  };
  std::vector<Type> infer_body(Graph body, const std::vector<Type>& inputs, const std::vector<Carried>& carried);

  // function_calls.cc
  void infer_call(Inference& in, const Function& function);

  Model& model_;
  Schemas& schemas_;
  const Options& options_;
  Algebra algebra_;
  Evaluator evaluator_;
  // Set while learning: a node that nothing needs may never have run.
  std::optional<Liveness> teachers_;
  std::unordered_set<uint32_t> inferred_graphs_;
  // By the id of a body's input: the axes along which it was seen to change, or -1 for its rank.
  std::unordered_map<uint32_t, Ints> varying_axes_;
  // Trials of forks look ahead, so they wait until every node has been inferred once.
  bool is_first_pass_ = true, has_waiting_fork_ = false;
  int64_t trial_work_left_;

  Callees callees_;
  Evaluator call_evaluator_;
  int64_t call_work_left_;  // It counts nodes and values, as a few functions can stand for billions.
  int call_depth_ = 0;
};

}  // namespace onnxtrim
