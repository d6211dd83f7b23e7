#include "infer/declarations.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "base/printable.h"
#include "ir/cloner.h"
#include "ir/liveness.h"
#include "ir/writable.h"
#include "ops/pooled_size.h"

namespace onnxtrim {
namespace {

// The bytes of letters in other scripts count too.
bool is_word_character(char c) {
  const auto is_within = [&](char first, char last) { return first <= c && c <= last; };
  return c == '_' || is_within('0', '9') || is_within('a', 'z') || is_within('A', 'Z') ||
         static_cast<uint8_t>(c) >= 0x80;
}

bool is_identifier(std::string_view name) {
  return !name.empty() && (name[0] < '0' || name[0] > '9') && std::ranges::all_of(name, is_word_character) &&
         printable(name) == name;
}

// Symbols appear in formulas, so each needs an identifier that no other dim has.
class SymbolNames {
 public:
  explicit SymbolNames(Graph main) {
    for (const Value input : main->inputs) {
      for (const DeclaredDim& dim : declared_dims(input)) reserved_.insert(dim.name);
    }
  }

  std::string name(const DeclaredDim& dim, Value input, size_t axis) {
    std::string stem = dim.name;
    if (!is_identifier(stem)) {
      stem = fmt::format("{}_dim{}", printable(input->name), axis);
      std::ranges::replace_if(stem, std::not_fn(is_word_character), '_');
      if (!is_identifier(stem)) stem = fmt::format("_{}", stem);
    }
    int64_t& uses = uses_[stem];
    if (uses++ == 0 && stem == dim.name) return stem;
    std::string name = uses == 1 ? stem : fmt::format("{}_{}", stem, uses);
    while (!reserved_.insert(name).second) name = fmt::format("{}_{}", stem, ++uses);
    return name;
  }

 private:
  std::unordered_set<std::string> reserved_;
  std::unordered_map<std::string, int64_t> uses_;
};

Declaration* declaration_of(Value value) {
  if (value->declared) return &*value->declared;
  for (const Use& use : value->uses) {
    if (use.node == value->graph->results) return &value->graph->output_info[use.slot].declared;
  }
  return nullptr;
}

bool is_uninferable(Node node) { return node.is(Op::Unknown) || (node.is(Op::Rare) && !node.subgraphs().empty()); }

// An annotation from before an input was made dynamic has a number for each of that input's dynamic dims.
bool may_predate(const std::vector<DeclaredDim>& dims, Value input) {
  if (!input) return false;
  if (input.shape() == nullptr) return true;
  const auto is_open = [](const DeclaredDim& dim) { return dim.size < 0; };
  const auto is_number = [](Dim dim) { return dim.is_constant(); };
  const auto is_input_size = [](Dim dim) { return !dim.is_constant() && dim.depends_only_on_inputs(); };
  // A plugin may take the sizes of its result from a list.
  const auto& elements = input->contents.elements;
  const auto dynamic_count = std::max(std::ranges::count_if(*input.shape(), std::not_fn(is_number)),
                                      elements ? std::ranges::count_if(*elements, is_input_size) : 0);
  if (std::ranges::count_if(dims, is_open) < dynamic_count) return true;
  return !dims.empty() && input.rank() > 0 && !is_open(dims[0]) && !is_number(input.dim(0));
}

// One from before a batch of 1 was raised by hand still starts with that 1.
bool may_predate_batch(const std::vector<DeclaredDim>& dims, Value data) {
  const bool may_have_batch = data.rank() > 1 && data.rank() == std::ssize(dims) && !data.is_constant();
  return may_have_batch && dims[0].size == 1 && data.dim(0) != 1;
}

bool may_be_stale(const Declaration& declared, Node node) {
  if (!declared.dims) return false;
  return may_predate_batch(*declared.dims, node.input(0)) ||
         std::ranges::any_of(values_read_by(node), [&](Value input) { return may_predate(*declared.dims, input); });
}

bool is_falsely_declared(Value value) {
  const Declaration* declared = value && value.shape() != nullptr ? declaration_of(value) : nullptr;
  if (declared == nullptr || !declared->dims || declared->dims->size() != value.shape()->size()) return false;
  const auto agrees = [](const DeclaredDim& stated, Dim dim) {
    return stated.size <= 0 || !dim.is_constant() || dim == stated.size;
  };
  return !std::ranges::equal(*declared->dims, *value.shape(), agrees);
}

// The nodes that pass a test, and those that depend on them.
class Descendants {
 public:
  Descendants(const Model& model, bool (*is_start)(Node)) {
    const auto is_inside = [&](Value value) { return contains(value.producer()); };
    for (const Node node : nodes_within(model.graph)) {
      if (is_start(node) || (!nodes_.empty() && std::ranges::any_of(values_read_by(node), is_inside)))
        nodes_.insert(node.operator->());
    }
  }

  bool contains(Node node) const { return node && nodes_.contains(node.operator->()); }

 private:
  std::unordered_set<const void*> nodes_;
};

DeclaredDim declared_dim(Dim dim, ValueInfo style) {
  if (dim.is_constant()) return {std::max<int64_t>(dim.offset(), -1)};
  return {-1, style == ValueInfo::Symbolic && dim.is_known() ? dim.to_string() : ""};
}

// Each does more than the one before it.
enum class Mending : uint8_t {
  Correct,   // Numbers that are provably wrong go.
  Loosen,    // So do those that stand for a dynamic dim of the inputs.
  Complete,  // The numbers that are proved come in.
};

// The declaration keeps its dim names.
void mend(Declaration& declared, Value value, Mending mending) {
  const bool completes = mending == Mending::Complete;
  const Type& type = value->type;
  if (declared.kind == TypeKind::Unknown && type.kind != TypeKind::Other && type.element != ElementType::Undefined) {
    declared.kind = type.kind;
  }
  if (declared.element == ElementType::Undefined && declared.kind == type.kind) declared.element = type.element;
  const Shape* shape = value.shape();
  if (shape == nullptr || declared.kind != TypeKind::Tensor || (!completes && !declared.dims)) return;
  if (!declared.dims || declared.dims->size() != shape->size()) declared.dims.emplace(shape->size());
  for (size_t axis = 0; axis < shape->size(); ++axis) {
    const Dim dim = (*shape)[axis];
    DeclaredDim& stated = (*declared.dims)[axis];
    const bool is_number = stated.size >= 0;
    const bool is_stale = is_number && (provably_different(dim, stated.size) ||
                                        (mending != Mending::Correct && dim.depends_only_on_inputs()));
    if (dim.is_constant() ? completes || is_number : is_stale) stated = declared_dim(dim, ValueInfo::Numeric);
  }
}

void declare_inner(Value value, ValueInfo style, const Callees& callees) {
  // Behind such an operator, the file's word is all that the next tool has.
  const bool is_inferred_call = callees.of(value->producer) != nullptr && value.shape() != nullptr;
  if (is_uninferable(value->producer) && value->declared && !is_inferred_call)
    return mend(*value->declared, value, Mending::Loosen);
  const Type& type = value->type;
  std::string rest = value->declared ? std::move(value->declared->rest) : std::string();
  const bool is_typed =
      type.kind != TypeKind::Unknown && type.kind != TypeKind::Other && type.element != ElementType::Undefined;
  if (rest.empty() && (style == ValueInfo::None || !is_typed)) return value->declared.reset();
  Declaration& declared = value->declared.emplace(Declaration{type.kind, type.element, {}, std::move(rest)});
  if (!type.shape || type.kind != TypeKind::Tensor) return;
  declared.dims.emplace().reserve(type.shape->size());
  for (const Dim dim : *type.shape) declared.dims->push_back(declared_dim(dim, style));
}

}  // namespace

std::vector<Type> input_types(Graph main, Algebra& algebra, bool trust_names) {
  SymbolNames names(main);
  std::unordered_map<std::string_view, Dim> trusted;
  std::vector<Type> types;
  for (const Value input : main->inputs) {
    Type& type = types.emplace_back();
    if (!input->declared) continue;
    type = {input->declared->kind, input->declared->element};
    // Runtimes do not hold the elements of a sequence to their declared shape.
    if (!input->declared->dims || type.kind != TypeKind::Tensor) continue;
    Shape& shape = type.shape.emplace();
    for (const DeclaredDim& dim : *input->declared->dims) {
      if (dim.size >= 0) {
        shape.emplace_back(dim.size);
      } else if (const auto earlier = trusted.find(dim.name); earlier != trusted.end()) {
        shape.push_back(earlier->second);
      } else {
        shape.push_back(algebra.symbol(SymbolKind::InputDim, 0, names.name(dim, input, shape.size())));
        if (trust_names && std::ranges::any_of(dim.name, is_word_character)) trusted.emplace(dim.name, shape.back());
      }
    }
  }
  return types;
}

void fall_back_on_declaration(Value output, Type& type, const Callees& callees) {
  const Node node = output->producer;
  const bool is_untyped = type.kind == TypeKind::Unknown || type.element == ElementType::Undefined;
  const Declaration* declared = is_untyped || is_uninferable(node) ? declaration_of(output) : nullptr;
  if (declared == nullptr) return;
  if (type.kind == TypeKind::Unknown) type.kind = declared->kind;
  if (type.element == ElementType::Undefined) type.element = declared->element;
  if (type.shape || !declared->dims || !is_uninferable(node) || type.kind != TypeKind::Tensor) return;
  if (callees.of(node) != nullptr) return;
  const bool is_suspect = may_be_stale(*declared, node);
  Shape& shape = type.shape.emplace();
  for (const DeclaredDim& dim : *declared->dims)
    shape.push_back(dim.size > 0 && !is_suspect ? Dim(dim.size) : Dim::unknown());
}

bool relies_on_declarations(const Model& model) {
  const auto has_dims = [](Value output) {
    return output && declaration_of(output) != nullptr && declaration_of(output)->dims;
  };
  return std::ranges::any_of(nodes_within(model.graph), [&](Node node) {
    return is_uninferable(node) && std::ranges::any_of(node.outputs(), has_dims);
  });
}

void forget_doubtful_sizes(const Model& model, bool pins) {
  const Descendants outdated(model, [](Node node) { return std::ranges::any_of(node.outputs(), is_falsely_declared); });
  for (const Node node : nodes_within(model.graph)) {
    if (!is_uninferable(node)) continue;
    for (const Value output : node.outputs()) {
      if (!output) continue;
      const auto forget = [&](Declaration& declared) {
        if (outdated.contains(node)) forget_unconfirmed_sizes(declared, {});
        if (pins && may_be_stale(declared, node)) forget_unconfirmed_sizes(declared, output->type);
      };
      if (output->declared) forget(*output->declared);
      for (const Use& use : output->uses) {
        if (use.node == node->graph->results) forget(node->graph->output_info[use.slot].declared);
      }
    }
  }
}

void declare_inferred_types(Model& model, ValueInfo style) {
  const Callees callees(model);
  // A true size there would fail ONNX's strict inference, which the original passes.
  const Descendants disputed(model, has_disputed_size);
  for (const Graph graph : graphs_within(model.graph)) {
    for (const Value input : graph->inputs) {
      if (graph != model.graph && input->declared) mend(*input->declared, input, Mending::Loosen);
    }
    for (const Node node : graph.nodes()) {
      for (const Value output : node.outputs()) {
        if (!output) continue;
        declare_inner(output, style, callees);
        if (output->declared && disputed.contains(node) && !is_uninferable(node))
          forget_unconfirmed_sizes(*output->declared, {});
      }
    }
    for (const Value value : live_initializers(graph)) {
      if (value->origin == Origin::Initializer && value->declared && value->declared->rest.empty())
        value->declared.reset();
    }
    // What a body declares decides the shape of a Loop's empty outputs, so it is only corrected.
    Mending mending = graph->owner.is(Op::If) ? Mending::Loosen : Mending::Correct;
    if (graph == model.graph) mending = Mending::Complete;
    for (size_t slot = 0; slot < graph.outputs().size(); ++slot) {
      const Value output = graph.outputs()[slot];
      Declaration& declared = graph->output_info[slot].declared;
      const bool keeps_open_dims = declared.dims && disputed.contains(output.producer());
      mend(declared, output, keeps_open_dims ? std::min(mending, Mending::Loosen) : mending);
    }
  }
}

}  // namespace onnxtrim
