// Damages a model's meaning and keeps its wire format, which most changes of bytes would break.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <random>
#include <string>
#include <vector>

#include "base/checked.h"
#include "ir/op.h"
#include "onnx/proto.h"
#include "onnx/schema_registry.h"
#include "tensor/element_type.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace onnxtrim {
namespace {

using proto::AttributeProto;

constexpr auto kExtremeInts =
    std::to_array<int64_t>({kInt64Min, kInt64Min + 1, kInt64Max, kInt64Max - 1, int64_t{1} << 62, int64_t{1} << 32,
                            int64_t{1} << 31, (int64_t{1} << 31) - 1, -(int64_t{1} << 31), 1 << 20, 65, 64});
constexpr auto kFloats = std::to_array<float>({0, -0.0F, 1, -1, 0.5F, 2, 1e-40F, 3e38F, -1e19F, INFINITY, NAN});
constexpr auto kWords =
    std::to_array<const char*>({"", "SAME_UPPER", "SAME_LOWER", "VALID", "constant", "reflect", "edge", "add", "tanh",
                                "nearest", "linear", "CRD", "bidirectional", "ij,jk->ik", "ii", "...,...", "->"});
// Operators that only ONNX's own inference knows, and ONNX Runtime's.
constexpr auto kOtherOps = std::to_array<const char*>(
    {"AffineGrid", "BlackmanWindow", "CenterCropPad", "Col2Im", "DFT", "DeformConv", "Det", "MaxRoiPool", "MaxUnpool",
     "MeanVarianceNormalization", "MelWeightMatrix", "NegativeLogLikelihoodLoss", "ReverseSequence", "STFT",
     "SequenceMap", "SoftmaxCrossEntropyLoss", "TfIdfVectorizer", "Unique"});
constexpr auto kRuntimeOps = std::to_array<const char*>(
    {"Attention", "BiasSplitGelu", "EmbedLayerNormalization", "FusedMatMul", "GroupQueryAttention", "MatMulNBits",
     "MultiHeadAttention", "QGemm", "QLinearAdd", "QLinearAveragePool", "QLinearConcat"});

class Mutator {
 public:
  Mutator(proto::ModelProto& model, unsigned seed) : model_(model), random_(seed) {}

  void mutate() {
    nodes_.clear();
    tensors_.clear();
    declarations_.clear();
    graphs_.clear();
    names_ = {""};
    collect(*model_.mutable_graph());
    for (auto& function : *model_.mutable_functions()) collect(*function.mutable_node());
    const size_t choice = below(20);
    if (choice < 6 && !tensors_.empty()) return damage(*pick(tensors_));
    if (choice < 10 && !declarations_.empty()) return damage(*pick(declarations_));
    if (choice < 14 && !nodes_.empty()) return damage_attributes(*pick(nodes_));
    if (choice < 18 && !nodes_.empty()) return damage(*pick(nodes_));
    if (choice == 18) return damage(*pick(graphs_));
    if (!model_.opset_import().empty()) pick(*model_.mutable_opset_import()).set_version(any_opset());
    if (one_in(4)) model_.set_ir_version(static_cast<int64_t>(below(14)));
  }

 private:
  size_t below(size_t limit) { return random_() % limit; }
  bool one_in(size_t count) { return below(count) == 0; }
  template <class List>
  auto pick(List& list) -> decltype(*list.begin()) {
    return *(list.begin() + below(list.size()));
  }
  int64_t small_int() { return static_cast<int64_t>(below(10)) - 4; }
  int64_t any_int() { return one_in(3) ? pick(kExtremeInts) : small_int(); }
  int64_t any_opset() { return static_cast<int64_t>(below(kNewestOpset + 2)); }
  int32_t any_type() { return static_cast<int32_t>(below(one_in(4) ? 32 : 12)); }

  // Changes, adds or removes an item.
  template <class List, class Change>
  void damage_list(List& list, const Change& change) {
    const size_t choice = list.empty() ? 0 : below(8);
    if (choice == 0) return change(*list.Add());
    if (choice == 1) return list.RemoveLast();
    if (choice == 2 && one_in(2)) return list.Clear();
    change(pick(list));
  }

  void collect(google::protobuf::RepeatedPtrField<proto::NodeProto>& nodes) {
    for (auto& node : nodes) {
      nodes_.push_back(&node);
      names_.insert(names_.end(), node.input().begin(), node.input().end());
      for (auto& attribute : *node.mutable_attribute()) {
        if (attribute.has_t()) tensors_.push_back(attribute.mutable_t());
        if (attribute.has_g()) collect(*attribute.mutable_g());
      }
    }
  }

  void collect(proto::GraphProto& graph) {
    graphs_.push_back(&graph);
    for (auto& tensor : *graph.mutable_initializer()) tensors_.push_back(&tensor);
    for (auto& input : *graph.mutable_input()) declarations_.push_back(&input);
    if (one_in(3)) {
      for (auto& output : *graph.mutable_output()) declarations_.push_back(&output);
      for (auto& inner : *graph.mutable_value_info()) declarations_.push_back(&inner);
    }
    collect(*graph.mutable_node());
  }

  // The data goes on matching the dims, or the reader would stop there.
  void damage(proto::TensorProto& tensor) {
    const size_t choice = below(6);
    if (choice == 0) tensor.set_data_type(any_type());
    if (choice == 1 || choice == 2) {
      damage_list(*tensor.mutable_dims(), [&](int64_t& dim) { dim = one_in(8) ? any_int() : std::abs(small_int()); });
    }
    const auto count = checked_element_count({tensor.dims().data(), tensor.dims().data() + tensor.dims_size()});
    if (!count || *count > 512) return;
    const auto type = static_cast<ElementType>(tensor.data_type());
    std::string bytes = tensor.raw_data();
    const auto append = [&](const auto& numbers) {
      for (const auto number : numbers) bytes.append(reinterpret_cast<const char*>(&number), sizeof number);
    };
    append(tensor.float_data());
    append(tensor.int64_data());
    append(tensor.int32_data());
    append(tensor.double_data());
    bytes.resize(packed_size(type, *count));
    const size_t width = std::min(byte_width(type), 8);
    if (choice > 2 && width > 0 && *count > 0) {
      const int64_t whole = any_int();
      const float real = pick(kFloats);
      const void* number = type == ElementType::Float ? static_cast<const void*>(&real) : &whole;
      for (size_t left = one_in(4) ? *count : 1; left > 0; --left)
        std::memcpy(&bytes[below(*count) * width], number, width);
    }
    proto::TensorProto damaged;
    damaged.set_name(tensor.name());
    damaged.set_data_type(tensor.data_type());
    *damaged.mutable_dims() = tensor.dims();
    if (type != ElementType::String) damaged.set_raw_data(bytes);
    while (type == ElementType::String && damaged.string_data_size() < *count) damaged.add_string_data(pick(kWords));
    tensor = std::move(damaged);
  }

  void damage(proto::ValueInfoProto& declaration) {
    proto::TypeProto& type = *declaration.mutable_type();
    const proto::TypeProto earlier = type;
    switch (below(16)) {
      case 0: return one_in(2) ? type.Clear() : type.mutable_tensor_type()->clear_shape();
      case 1: return type.mutable_tensor_type()->clear_shape();
      case 2:
        *(one_in(2) ? type.mutable_sequence_type()->mutable_elem_type()
                    : type.mutable_optional_type()->mutable_elem_type()) = earlier;
        return;
      case 3:
      case 4: return type.mutable_tensor_type()->set_elem_type(any_type());
      default:
        damage_list(*type.mutable_tensor_type()->mutable_shape()->mutable_dim(),
                    [&](auto& dim) { return one_in(5) ? dim.set_dim_param("N") : dim.set_dim_value(any_int()); });
    }
  }

  void damage(AttributeProto& attribute) {
    if (one_in(12)) attribute.set_type(static_cast<AttributeProto::AttributeType>(below(8)));
    switch (attribute.type()) {
      case AttributeProto::INT: return attribute.set_i(one_in(4) ? any_type() : any_int());
      case AttributeProto::FLOAT: return attribute.set_f(pick(kFloats));
      case AttributeProto::STRING: return attribute.set_s(pick(kWords));
      case AttributeProto::INTS:
        do damage_list(*attribute.mutable_ints(), [&](int64_t& number) { number = any_int(); });
        while (one_in(2));
        return;
      case AttributeProto::FLOATS:
        return damage_list(*attribute.mutable_floats(), [&](float& number) { number = pick(kFloats); });
      case AttributeProto::TENSOR: return damage(*attribute.mutable_t());
      default: return;
    }
  }

  const proto::OpSchema* schema_of(const proto::NodeProto& node) const {
    const int64_t opset = model_.opset_import().empty() ? 1 : model_.opset_import(0).version();
    return schemas_.GetSchema(node.op_type(), static_cast<int>(opset), "");
  }

  void add_attribute(proto::NodeProto& node, const proto::OpSchema::Attribute& formal) {
    if (std::ranges::count(node.attribute(), formal.name, &AttributeProto::name) > 0 && !one_in(8)) return;
    AttributeProto& attribute = *node.add_attribute();
    attribute.set_name(formal.name);
    attribute.set_type(formal.type);
    damage(attribute);
  }

  void damage_attributes(proto::NodeProto& node) {
    auto& attributes = *node.mutable_attribute();
    if (!attributes.empty() && one_in(8)) return attributes.RemoveLast();
    if (!attributes.empty() && !one_in(3)) return damage(pick(attributes));
    const proto::OpSchema* schema = schema_of(node);
    if (schema == nullptr || schema->attributes().empty()) return damage(node);
    add_attribute(node, std::next(schema->attributes().begin(), below(schema->attributes().size()))->second);
  }

  // The node mostly goes on fitting its schema, so that it gets further than the check of that.
  void change_operator(proto::NodeProto& node) {
    const bool is_runtimes = one_in(12);
    node.set_domain(is_runtimes ? "com.microsoft" : "");
    if (is_runtimes) return node.set_op_type(pick(kRuntimeOps));
    node.set_op_type(one_in(6) ? pick(kOtherOps) : std::string(name_of(static_cast<Op>(below(kOpCount)))));
    const proto::OpSchema* schema = schema_of(node);
    if (schema == nullptr || one_in(8)) return;
    node.clear_attribute();
    for (const auto& [name, formal] : schema->attributes()) {
      if (formal.required) add_attribute(node, formal);
    }
    while (node.input_size() < schema->min_input()) node.add_input(node.input().empty() ? "" : pick(names_));
    while (node.input_size() > schema->max_input()) node.mutable_input()->RemoveLast();
  }

  void damage(proto::NodeProto& node) {
    const size_t choice = below(8);
    if (choice < 3) return change_operator(node);
    if (choice < 7) return damage_list(*node.mutable_input(), [&](std::string& name) { name = pick(names_); });
    damage_list(*node.mutable_output(), [&](std::string& name) { name = one_in(2) ? "" : std::to_string(random_()); });
  }

  void damage(proto::GraphProto& graph) {
    auto& interface = one_in(4) ? *graph.mutable_input() : *graph.mutable_output();
    damage_list(interface, [&](proto::ValueInfoProto& value) { value.set_name(pick(names_)); });
  }

  proto::ModelProto& model_;
  std::mt19937 random_;
  SchemaRegistry schemas_;
  std::vector<proto::GraphProto*> graphs_;
  std::vector<proto::NodeProto*> nodes_;
  std::vector<proto::TensorProto*> tensors_;
  std::vector<proto::ValueInfoProto*> declarations_;
  std::vector<std::string> names_;
};

}  // namespace
}  // namespace onnxtrim

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size, unsigned seed) {
  onnxtrim::proto::ModelProto model;
  if (seed % 8 == 0 || !model.ParseFromArray(data, static_cast<int>(size))) {
    return LLVMFuzzerMutate(data, size, max_size);
  }
  onnxtrim::Mutator(model, seed).mutate();
  return model.SerializeToArray(data, static_cast<int>(max_size)) ? model.ByteSizeLong() : size;
}
