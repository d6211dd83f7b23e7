// Sequences and optionals of tensors.
#include <array>

#include "ops/contents.h"
#include "ops/operands.h"
#include "ops/operator.h"

namespace onnxtrim {
namespace {

Type type_of(Value value, TypeKind as) {
  if (!value || value->type.kind == TypeKind::Other) return {};
  return {as, value->type.element, value->type.shape};
}

void set_result(Inference& in, Type type) {
  if (!in.results.empty()) in.results[0] = std::move(type);
}

void infer_sequence_empty(Inference& in) {
  set_result(in, {TypeKind::Sequence, static_cast<ElementType>(in.node.int_attribute("dtype", 1))});
}

void infer_sequence_of_inputs(Inference& in) {
  Type type = type_of(in.node.input(0), TypeKind::Sequence);
  const size_t count = in.node.is(Op::SequenceConstruct) ? in.node.inputs().size() : 2;
  for (size_t input = 1; input < count; ++input)
    type = common_type(type, type_of(in.node.input(input), TypeKind::Sequence));
  set_result(in, type);
}

void infer_sequence_erase(Inference& in) { set_result(in, type_of(in.node.input(0), TypeKind::Sequence)); }
void infer_sequence_at(Inference& in) { set_result(in, type_of(in.node.input(0), TypeKind::Tensor)); }
void infer_sequence_length(Inference& in) { in.set(Shape(), ElementType::Int64); }

void infer_split_to_sequence(Inference& in) {
  Type type = type_of(in.node.input(0), TypeKind::Sequence);
  const auto axis = axis_of(in.node);
  const Value split = in.node.input(1);
  const bool keeps = in.node.int_attribute("keepdims", 1) != 0;
  // With a `split`, the specification ignores keepdims and ONNX Runtime does not always.
  if (!axis || !type.shape || (split && !keeps)) {
    type.shape.reset();
  } else if (!keeps) {
    type.shape->erase(type.shape->begin() + *axis);
  } else {
    const Dim piece = split ? single_element(split) : 1;
    Dim& size = (*type.shape)[*axis];
    size = exact_div(size, piece) ? piece : Dim::unknown();
  }
  set_result(in, type);
}

void infer_concat_from_sequence(Inference& in) {
  Type type = type_of(in.node.input(0), TypeKind::Tensor);
  if (!type.shape) return in.set_rank(-1, type.element);
  const bool stacks = in.node.int_attribute("new_axis", 0) != 0;
  const auto axis = normalize_axis(in.node.int_attribute("axis", 0), std::ssize(*type.shape) + (stacks ? 1 : 0));
  if (!axis) return in.set_rank(-1, type.element);
  if (stacks) type.shape->insert(type.shape->begin() + *axis, 0);
  (*type.shape)[*axis] = Dim::unknown();
  set_result(in, type);
}

void infer_optional_element(Inference& in) {
  const Value optional = in.node.input(0);
  switch (optional ? optional->type.kind : TypeKind::Unknown) {
    case TypeKind::Tensor:
    case TypeKind::OptionalTensor: return set_result(in, type_of(optional, TypeKind::Tensor));
    case TypeKind::Sequence:
    case TypeKind::OptionalSequence: return set_result(in, type_of(optional, TypeKind::Sequence));
    default: return;
  }
}

void infer_optional_has_element(Inference& in) { in.set(Shape(), ElementType::Bool); }

constexpr auto kSequenceOperators = std::to_array<Operator>({
    {{Op::SequenceEmpty}, infer_sequence_empty},
    {{Op::SequenceConstruct, Op::SequenceInsert}, infer_sequence_of_inputs},
    {{Op::SequenceErase}, infer_sequence_erase},
    {{Op::SequenceAt}, infer_sequence_at},
    {{Op::SequenceLength}, infer_sequence_length},
    {{Op::SplitToSequence}, infer_split_to_sequence},
    {{Op::ConcatFromSequence}, infer_concat_from_sequence},
    {{Op::OptionalGetElement}, infer_optional_element},
    {{Op::OptionalHasElement}, infer_optional_has_element},
});

}  // namespace

std::span<const Operator> sequence_operators() { return kSequenceOperators; }

}  // namespace onnxtrim
