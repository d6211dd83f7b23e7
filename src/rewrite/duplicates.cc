#include "rewrite/duplicates.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/hash.h"
#include "ir/op_set.h"
#include "ops/contents.h"
#include "ops/operands.h"

namespace onnxtrim {
namespace {

template <class T>
uint64_t hash_list(const T& list) {
  return hash_bytes(std::as_bytes(std::span(list)));
}

uint64_t hash_of(const Attribute& attribute) {
  const auto hash_value = []<class T>(const T& value) -> uint64_t {
    if constexpr (std::is_same_v<T, int64_t>) return value;
    if constexpr (std::is_same_v<T, float>) return std::bit_cast<uint32_t>(value);
    if constexpr (std::is_same_v<T, Tensor>) return value.fingerprint();
    if constexpr (std::is_same_v<T, std::string> || std::is_same_v<T, Ints> || std::is_same_v<T, std::vector<float>>) {
      return hash_list(value);
    }
    return 0;
  };
  return hash_mix(hash_list(attribute.name), std::visit(hash_value, attribute.value));
}

bool same_attribute(const Attribute& a, const Attribute& b) {
  // The hashes tell 0.0 from -0.0.
  return a.name == b.name && a.value == b.value && hash_of(a) == hash_of(b);
}

bool same_attributes(const Attributes& a, const Attributes& b) {
  return a.size() == b.size() && std::ranges::all_of(a, [&](const Attribute& one) {
           return std::ranges::any_of(b, [&](const Attribute& other) { return same_attribute(one, other); });
         });
}

bool same_operator(Node a, Node b) { return a.op() == b.op() && a->op_type == b->op_type && a->domain == b->domain; }

// A node's operands, in one form for all the ways to write them.
struct Operands {
  std::vector<Value> inputs;
  Attributes attributes;

  void set(std::string_view name, const Ints& numbers) {
    std::erase_if(attributes, [&](const Attribute& attribute) { return attribute.name == name; });
    attributes.push_back({std::string(name), numbers});
  }
  friend bool operator==(const Operands& a, const Operands& b) {
    return a.inputs == b.inputs && same_attributes(a.attributes, b.attributes);
  }
};

bool is_default(Node node, const Attribute& attribute, const NodeSchemas& schemas) {
  if (attribute.name == "auto_pad" && node.string_attribute("auto_pad", "") == "VALID")
    return node.int_attribute("ceil_mode", 0) == 0 && node.attribute<Ints>("pads") == nullptr && window_of(node);
  const auto* list = std::get_if<Ints>(&attribute.value);
  if (list == nullptr) {
    const auto fallback = schemas.default_of(node, attribute.name);
    return fallback && same_attribute(attribute, *fallback);
  }
  // Schemas give the defaults of a window only in prose.
  if (node.is(Op::Rare)) return false;
  const auto is_all = [&](int64_t number) { return std::ranges::count(*list, number) == std::ssize(*list); };
  if (attribute.name == "strides" || attribute.name == "dilations") return is_all(1);
  if (attribute.name == "pads" || attribute.name == "output_padding") return is_all(0);
  return attribute.name == "kernel_shape" && weights_of(node);
}

// Each axis with its start, end and step.
std::optional<Ints> listed_ranges(Node slice) {
  auto ranges = slice_ranges(slice);
  if (!ranges) return std::nullopt;
  std::ranges::sort(*ranges, {}, &SliceRange::axis);
  Shape entries;
  for (const SliceRange& range : *ranges)
    entries.insert(entries.end(), {range.axis, range.start, range.end, range.step});
  return constants_of(entries);
}

// What the node's `axes` come to, whether they are an attribute or an input.
std::optional<Ints> resolved_axes(Node node) {
  if (has_trait(node.op(), kReduces)) return reduced_axes(node);
  if (node.is(Op::Squeeze) || node.is(Op::Unsqueeze)) return squeezed_axes(node);
  if (const auto axis = node.is(Op::CumSum) ? single_int(node.input(1)) : std::nullopt)
    return normalize_axes({*axis}, node.input(0).rank());
  return node.is(Op::Slice) ? listed_ranges(node) : std::nullopt;
}

// Whether an optional input says what omitting it would.
bool is_default_input(Node node, size_t slot) {
  const Value input = node.input(slot);
  if (node.is(Op::Resize)) return slot > 0 && input.is_constant() && input.constant().count() == 0;
  const bool defaults_to_zero = (node.is(Op::Pad) && slot == 2) || (node.is(Op::Trilu) && slot == 1);
  return defaults_to_zero && single_number(input) == 0.0 && !std::signbit(single_number(input).value_or(0));
}

// Counts each axis that an attribute names from the front.
void normalize_axis_attributes(Node node, Operands& operands) {
  // Their `axis` is one of the first input's.
  constexpr OpSet kAlongAxis = {Op::ArgMax,     Op::ArgMin,          Op::Concat,         Op::Flatten,
                                Op::Gather,     Op::GatherElements,  Op::Hardmax,        Op::LayerNormalization,
                                Op::LogSoftmax, Op::LpNormalization, Op::QuantizeLinear, Op::RMSNormalization,
                                Op::Scatter,    Op::ScatterElements, Op::Softmax,        Op::Split,
                                Op::TopK};
  const int64_t rank = node.input(0).rank();
  std::optional<int64_t> axis;
  if (kAlongAxis.contains(node.op()) || (node.is(Op::Compress) && node.attribute<int64_t>("axis") != nullptr))
    axis = axis_of(node);
  if (node.is(Op::OneHot) && rank >= 0) axis = normalize_axis(node.int_attribute("axis", -1), rank + 1);
  if (axis) operands.set("axis", {*axis});
  if (const auto* listed = node.is(Op::Resize) ? node.attribute<Ints>("axes") : nullptr)
    operands.set("axes", normalize_axes(*listed, rank).value_or(*listed));
  if (const auto perm = node.is(Op::Transpose) ? permutation_of(node) : std::nullopt) operands.set("perm", *perm);
}

// The lengths of a Split's pieces, whether it lists them or divides evenly.
std::optional<Ints> piece_lengths(Node node) {
  const auto sizes = node.is(Op::Split) ? split_sizes(node) : std::nullopt;
  return sizes ? constants_of(*sizes) : std::nullopt;
}

Operands operands_of(Node node, const NodeSchemas& schemas) {
  Operands operands = {.inputs = node.inputs()};
  auto& inputs = operands.inputs;
  for (size_t slot = 0; slot < inputs.size(); ++slot) {
    if (is_default_input(node, slot)) inputs[slot] = {};
  }
  while (!inputs.empty() && !inputs.back()) inputs.pop_back();
  if (has_trait(node.op(), kCommutes) && inputs.size() == 2 && inputs[0] && inputs[0]->id > inputs[1]->id)
    std::swap(inputs[0], inputs[1]);
  std::ranges::copy_if(node->attributes, std::back_inserter(operands.attributes),
                       [&](const Attribute& attribute) { return !is_default(node, attribute, schemas); });
  normalize_axis_attributes(node, operands);
  if (const auto lengths = piece_lengths(node)) {
    operands.set("num_outputs", {});
    operands.set("split", *lengths);
    inputs.resize(1);
  }
  if (const auto axes = resolved_axes(node)) {
    // A name of its own keeps the list apart from one that is as it was written.
    operands.set("axes", {});
    operands.set("resolved axes", *axes);
    inputs.resize(1);
  }
  return operands;
}

uint64_t hash_of(Node node, const Operands& operands) {
  uint64_t hash = hash_mix(static_cast<uint64_t>(node.op()), node.outputs().size());
  for (const Value input : operands.inputs) hash = hash_mix(hash, input ? input->id + 1 : 0);
  for (const Attribute& attribute : operands.attributes) hash += hash_of(attribute);
  return hash;
}

bool same_outputs(Node a, Node b) {
  return std::ranges::equal(a.outputs(), b.outputs(), [](Value x, Value y) { return !x == !y; });
}

bool is_within_reach(Node duplicate, Node node) {
  const auto is_readable = [&](Value output) { return !output || is_available(output, node); };
  return duplicate->graph == node->graph || std::ranges::all_of(duplicate.outputs(), is_readable);
}

uint64_t hash_of_all_bytes(const Tensor& tensor) {
  constexpr int64_t kPiece = int64_t{1} << 20;
  if (tensor.type() == ElementType::String) return 0;
  const Tensor readable = tensor.lazy() != nullptr ? tensor.loaded() : tensor;
  uint64_t hash = 0;
  for (int64_t offset = 0; offset < tensor.byte_size(); offset += kPiece) {
    Bytes piece(std::min(kPiece, tensor.byte_size() - offset));
    readable.read(offset, piece.fill());
    hash = hash_bytes(piece.view(), hash);
  }
  return hash;
}

}  // namespace

bool same_operation(Node a, Node b) { return same_operator(a, b) && same_attributes(a->attributes, b->attributes); }

Node DuplicateNodes::find_or_add(Node node) {
  const Operands operands = operands_of(node, schemas_);
  // Thousands of Ifs may each hold the same node, out of each other's reach, so every graph has its own keys.
  const uint64_t hash = hash_of(node, operands);
  const auto is_duplicate = [&](Node other) {
    if (other == node || other->erased) return false;
    return same_operator(node, other) && same_outputs(node, other) && operands == operands_of(other, schemas_) &&
           is_within_reach(other, node);
  };
  for (Graph graph = node->graph; graph; graph = graph.parent()) {
    if (const Node* duplicate = nodes_.find(hash_mix(hash, graph->id), is_duplicate)) return *duplicate;
  }
  const uint64_t key = hash_mix(hash, node->graph->id);
  if (Node* entry = nodes_.find(key, [&](Node other) { return other == node || other->erased; })) {
    *entry = node;
  } else {
    nodes_.add(key, node);
  }
  return {};
}

Value DuplicateConstants::find_or_add(Value initializer, Graph only_graph) {
  uint64_t key = hash_mix(initializer->stored.fingerprint(), (only_graph ? only_graph : initializer->graph.root())->id);
  // Tensors that agree in the sample are told apart by all their bytes, so many of them cost no more than each once.
  for (int level = 0; level < 2; ++level) {
    auto& [entry, id] = constants_[key];
    if (!entry || entry->id != id || !entry->stored || entry == initializer) {
      entry = initializer;
      id = initializer->id;
      break;
    }
    if (entry->stored == initializer->stored && entry->graph.root() == initializer->graph.root()) return entry;
    key = hash_mix(key, hash_of_all_bytes(initializer->stored));
  }
  return {};
}

}  // namespace onnxtrim
