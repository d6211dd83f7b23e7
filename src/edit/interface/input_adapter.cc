#include "edit/interface/input_adapter.h"

#include <utility>

#include "base/fail.h"

namespace onnxtrim {

InputAdapter::InputAdapter(Model& model, Value input)
    : main_(model.graph), builder_(model, nullptr, main_->first), input_(input), end_(input), readers_(input->uses) {}

void InputAdapter::take_as(ElementType type) {
  append(Op::Cast, {}, {{"to", static_cast<int64_t>(std::exchange(input_->declared->element, type))}});
}

void InputAdapter::append(Op op, const Tensor& operand, Attributes attributes) {
  Values inputs = {end_};
  if (operand) inputs.push_back(builder_.constant(operand));
  end_ = builder_.emit(op, inputs, std::move(attributes)).output();
}

void InputAdapter::finish() {
  for (const auto& [node, slot] : readers_) {
    if (node == main_->results && is_passed_through(main_, slot)) {
      main_->output_info[slot].declared = *input_->declared;
    } else {
      Model::set_input(node, slot, end_);
    }
  }
}

bool is_passed_through(Graph main, size_t slot) {
  const Value value = main.outputs()[slot];
  return value->origin == Origin::Input && value->name == main->output_info[slot].name;
}

void require_adapter_opset(const Model& model, const Options& options) {
  constexpr int kFirstWithBroadcasting = 7;
  if (model.graph->opset >= kFirstWithBroadcasting) return;
  fail(ErrorKind::InvalidOption,
       "another form of an input or output needs opset {}, and the model has {}; convert it first with {}",
       kFirstWithBroadcasting, model.graph->opset, options.spell("--target-opset"));
}

}  // namespace onnxtrim
