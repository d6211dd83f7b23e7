#pragma once

#include <vector>

#include "rewrite/builder.h"

namespace onnxtrim {

// Puts a chain of nodes between an input of the model and its readers, so that it can be fed in another form.
class InputAdapter {
 public:
  InputAdapter(Model& model, Value input);

  // Declares the input with this type, and casts it to its old one.
  void take_as(ElementType type);
  // The operand is a constant, or null for none.
  void append(Op op, const Tensor& operand, Attributes attributes = {});
  // Gives the readers the end of the chain.
  void finish();

 private:
  Graph main_;
  Builder builder_;
  Value input_, end_;
  std::vector<Use> readers_;
};

// Whether the output is an input under the same name. The two can only change together.
bool is_passed_through(Graph main, size_t slot);
// Throws where the opset has other forms of Cast and of broadcasting.
void require_adapter_opset(const Model& model, const Options& options);

}  // namespace onnxtrim
