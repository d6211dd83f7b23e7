#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "ir/op.h"
#include "ir/type.h"

namespace onnxtrim {

struct ValueRecord;
struct NodeRecord;
struct GraphRecord;
class Journal;
class Node;

// Value, Node and Graph are handles to records that the Model owns, valid for as long as it lives.
// `->` reaches the record. A null Value or Node answers questions with "no", so matches can be chained.
template <class Record>
class Handle {
 public:
  Handle() = default;
  explicit Handle(Record* record) : record_(record) {}
  explicit operator bool() const { return record_ != nullptr; }
  Record* operator->() const { return record_; }
  friend bool operator==(const Handle&, const Handle&) = default;

 private:
  Record* record_ = nullptr;
};

class Value : public Handle<ValueRecord> {
 public:
  using Handle::Handle;

  Node producer() const;
  // The producer, if it is this operator.
  Node producer(Op op) const;
  // The same, if also nothing else reads this value: no other node, graph output or subgraph.
  Node single_use_producer(Op op) const;
  bool has_single_use() const;
  bool is_used() const;
  // The node that reads it, if there is exactly one use.
  Node single_reader() const;

  // The type is undefined and the shape null unless the value is a tensor and they are known.
  ElementType element_type() const;
  const Shape* shape() const;
  // The rank is -1 when it is unknown.
  int64_t rank() const;
  // A negative axis counts from the end. The dim is unknown when there is no such axis.
  Dim dim(int64_t axis) const;
  std::optional<Ints> static_dims() const;

  bool is_constant() const;
  // The tensor is null unless is_constant().
  Tensor constant() const;
};

class Graph : public Handle<GraphRecord> {
 public:
  using Handle::Handle;

  // A copy of the list, in an order in which they can run.
  std::vector<Node> nodes() const;
  const std::vector<Value>& outputs() const;
  // The enclosing graph, or null for the main graph and for a function's body.
  Graph parent() const;
  Graph root() const;
};

// An AttributeProto, whole, that we do not look into: types, sparse tensor lists, references to a function's
// attributes.
struct OpaqueAttribute {
  std::string proto;
  friend bool operator==(const OpaqueAttribute&, const OpaqueAttribute&) = default;
};

struct Attribute {
  std::string name;
  std::variant<int64_t, float, std::string, Ints, std::vector<float>, std::vector<std::string>, Tensor,
               std::vector<Tensor>, std::shared_ptr<const SparseTensor>, Graph, std::vector<Graph>, OpaqueAttribute>
      value;
  std::string rest;  // Serialized fields that we only carry, such as the doc string.
};
using Attributes = std::vector<Attribute>;

class Node : public Handle<NodeRecord> {
 public:
  using Handle::Handle;

  // A null node has Op::Unknown.
  Op op() const;
  bool is(Op op) const { return this->op() == op; }
  std::string_view op_type() const;
  // The version of the default domain that applies to it.
  int opset() const;

  // The value is null when it is omitted or past the end.
  Value input(size_t index) const;
  Value output(size_t index = 0) const;
  const std::vector<Value>& inputs() const;
  const std::vector<Value>& outputs() const;

  // The result is null when the attribute is absent or of another type.
  template <class T>
  const T* attribute(std::string_view name) const;
  int64_t int_attribute(std::string_view name, int64_t fallback) const;
  float float_attribute(std::string_view name, float fallback) const;
  std::string_view string_attribute(std::string_view name, std::string_view fallback) const;
  Ints ints_attribute(std::string_view name, Ints fallback = {}) const;
  std::vector<Graph> subgraphs() const;
};

// A read of a value. It may come from a subgraph, or from a graph's Boundary node.
struct Use {
  Node node;
  uint32_t slot = 0;
};

enum class Origin : uint8_t { Result, Input, Initializer };

struct ValueRecord {
  uint32_t id = 0;
  Origin origin = Origin::Result;
  // A caller, a training step or an annotation relies on this very tensor, so it is no constant.
  bool frozen = false;
  uint32_t index = 0;  // Among its producer's outputs.
  Node producer;
  Graph graph;
  std::string name;
  std::vector<Use> uses;

  Tensor stored;  // An initializer's data, or an input's default.
  std::shared_ptr<const SparseTensor> stored_sparse;
  BoxedString stored_rest;  // Serialized TensorProto fields that we only carry.
  Boxed<Declaration> declared;

  Type type;
  Contents contents;
};

struct NodeRecord {
  uint32_t id = 0;
  Op op = Op::Unknown;
  bool erased = false;
  bool may_nest = false;  // False spares looking through its attributes for subgraphs.
  Node next, previous;
  Attributes attributes;
  Graph graph;
  uint64_t position = 0;  // Grows along the graph's list.

  std::vector<Value> inputs, outputs;
  std::vector<uint32_t> use_indices;  // Where each input's list of uses has this node.

  std::string name;
  BoxedString op_type;  // Only when `op` does not tell.
  BoxedString domain;   // Empty for the default domain.
  BoxedString overload;
  BoxedString rest;  // Serialized fields that we only carry.
};

struct GraphOutput {
  std::string name;
  Declaration declared;
};

// A quantization annotation over the inputs of GraphRecord::pins.
struct Annotation {
  uint32_t tensor = 0;
  std::vector<std::pair<std::string, uint32_t>> parameters;
};

struct GraphRecord {
  uint32_t id = 0;
  int depth = 0;
  int opset = 0;
  bool may_nest = false;  // False spares looking through its nodes for subgraphs.
  Node owner;
  Journal* journal = nullptr;  // The model's, for the edits that get no model.
  std::string name;
  BoxedString rest;  // Serialized fields that we only carry.

  std::vector<Value> inputs;
  // Every value that is written as an initializer, the inputs with defaults among them.
  std::vector<Value> initializers;
  Node first;
  // The last node, a Boundary whose inputs are the graph's outputs. Until make_writable(), such a value
  // may have another name than its output, serve several outputs, or belong to an outer graph.
  Node results;
  std::vector<GraphOutput> output_info;
  // A Boundary outside the list, which keeps alive the values that annotations and training steps name.
  // Subgraphs without any share one.
  Node pins;
  std::vector<Annotation> annotations;
};

struct OpsetImport {
  std::string domain;  // Empty for the default domain.
  int64_t version = 0;
};

struct Function {
  std::string domain, name, overload;
  std::vector<OpsetImport> opsets;
  Attributes attribute_defaults;
  Graph body;
  std::string rest;  // Serialized fields that we only carry.
};

// Owns every graph, node and value, and keeps the use lists and the order of nodes true under edits.
class Model {
 public:
  Model() = default;
  Model(Model&&) = default;
  Model& operator=(Model&&) = default;

  int64_t ir_version = 0;
  std::vector<OpsetImport> opsets;
  std::vector<std::pair<std::string, std::string>> metadata;
  std::vector<Function> functions;
  Graph graph;
  std::string rest;  // Serialized fields that we only carry.

  // A subgraph is made with its owner, which then gets it as an attribute.
  Graph add_root_graph(int opset);
  Graph add_subgraph(Node owner);
  Value add_input(Graph to, std::string name);
  Value add_initializer(Graph to, std::string name, Tensor data);
  static void add_graph_output(Graph to, Value value, GraphOutput info);
  // Returns its slot in the graph's `pins`.
  uint32_t add_pin(Graph to, Value value);
  // Pass a graph's `results` to append to that graph.
  Node add_node(Node before, Op op, std::span<const Value> inputs = {}, Attributes attributes = {});
  // Makes the node's output at `index`; those before it that were never made count as omitted.
  Value add_output(Node node, size_t index, std::string name = {});

  static void set_input(Node node, size_t slot, Value value);
  static void set_inputs(Node node, std::span<const Value> inputs);
  static void replace_uses(Value from, Value to);
  // The node may move into another graph. The caller sees to it that the nodes can still run in their order.
  static void move_node(Node node, Node before);
  static void move_initializer(Value value, Graph to);
  // The node's subgraphs go with it. Nothing may read its outputs any more.
  static void erase_node(Node node);

  // Lets later ones take the records of an erased node and its outputs, or of a recent initializer that nothing reads.
  // They get new ids, so whoever keeps a handle must keep the id too.
  void recycle(Node node);
  void recycle(Value initializer);
  // Frees what the outputs of erased nodes and dropped initializers still hold. Nobody may look at them again.
  void empty_dead_values();

  // From now on the journal is told of every edit. Null ends that.
  void report_to(Journal* journal);
  Journal* journal() const { return journal_; }

  // Ids are below these, so a table by id can be a vector.
  size_t node_count() const { return nodes_.ids; }
  size_t value_count() const { return values_.ids; }
  // The main graph, then the functions' bodies.
  std::vector<Graph> roots() const;

 private:
  Graph new_graph(int opset);
  Node new_boundary(Graph in);
  Node new_node(Graph in, Op op);
  Value new_value(Graph in, Origin origin, std::string name);

  template <class Record>
  struct Pool {
    Record* take();
    std::vector<std::vector<Record>> blocks;  // None outgrows its capacity, so records stay where they are.
    std::vector<Record*> spare;
    uint32_t ids = 0;
  };
  Pool<GraphRecord> graphs_;
  Pool<NodeRecord> nodes_;
  Pool<ValueRecord> values_;
  Node no_pins_;
  Journal* journal_ = nullptr;
};

// Whether `node` may read `value`: it is in scope there and computed earlier.
bool is_available(Value value, Node node);
// Whether `inner` is `outer` or nested in it.
bool encloses(Graph outer, Graph inner);
// The graph and those nested in it, outer ones first.
std::vector<Graph> graphs_within(Graph graph);
// Their nodes, each before those of its subgraphs.
std::vector<Node> nodes_within(Graph graph);
// The same for the main graph and every function's body.
std::vector<Graph> graphs_within(const Model& model);
std::vector<Node> nodes_within(const Model& model);

inline bool has_default(Value input) { return input->stored || input->stored_sparse; }
// The dims that the file gives the value. They are empty where it gives no rank.
inline std::span<DeclaredDim> declared_dims(Value value) {
  return value->declared && value->declared->dims ? *value->declared->dims : std::span<DeclaredDim>();
}

inline Node Value::producer() const { return *this ? (*this)->producer : Node(); }
inline Node Value::producer(Op op) const { return producer().is(op) ? producer() : Node(); }
inline Node Value::single_use_producer(Op op) const { return has_single_use() ? producer(op) : Node(); }
inline bool Value::has_single_use() const { return *this && (*this)->uses.size() == 1; }
inline bool Value::is_used() const { return *this && !(*this)->uses.empty(); }
inline Node Value::single_reader() const { return has_single_use() ? (*this)->uses[0].node : Node(); }
inline bool Value::is_constant() const { return *this && (*this)->contents.constant; }
inline Tensor Value::constant() const { return *this ? (*this)->contents.constant : Tensor(); }
inline int64_t Value::rank() const { return shape() != nullptr ? std::ssize(*shape()) : -1; }

inline ElementType Value::element_type() const {
  return *this && (*this)->type.kind == TypeKind::Tensor ? (*this)->type.element : ElementType::Undefined;
}

inline const Shape* Value::shape() const {
  if (!*this || (*this)->type.kind != TypeKind::Tensor) return nullptr;
  const std::optional<Shape>& shape = (*this)->type.shape;
  return shape ? &*shape : nullptr;
}

inline Op Node::op() const { return *this ? (*this)->op : Op::Unknown; }
inline int Node::opset() const { return (*this)->graph->opset; }
inline const std::vector<Value>& Node::inputs() const { return (*this)->inputs; }
inline const std::vector<Value>& Node::outputs() const { return (*this)->outputs; }
inline Value Node::input(size_t index) const { return *this && index < inputs().size() ? inputs()[index] : Value(); }
inline Value Node::output(size_t index) const { return *this && index < outputs().size() ? outputs()[index] : Value(); }

template <class T>
const T* Node::attribute(std::string_view name) const {
  if (!*this) return nullptr;
  for (const Attribute& candidate : (*this)->attributes) {
    if (candidate.name == name) return std::get_if<T>(&candidate.value);
  }
  return nullptr;
}

inline const std::vector<Value>& Graph::outputs() const { return (*this)->results.inputs(); }
inline Graph Graph::parent() const { return (*this)->owner ? (*this)->owner->graph : Graph(); }

}  // namespace onnxtrim
