#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "onnxtrim/metrics.h"
#include "onnxtrim/model_input.h"
#include "onnxtrim/options.h"
#include "onnxtrim/target_report.h"

// Looking at models without simplifying them. Everything here throws Error, and all text is printable UTF-8.
namespace onnxtrim {

// A dim's size, else its name, else nothing.
using DimInfo = std::variant<std::monostate, int64_t, std::string>;

struct TensorInfo {
  std::string name;
  std::string type;                          // As in "float[batch, 3, 224, 224]".
  std::optional<std::vector<DimInfo>> dims;  // Of an input or output that is a tensor of known rank.
};

struct NodeCost {
  std::string op_type, name;
  Figure macs, memory_access;
};

struct WeightInfo {
  TensorInfo tensor;
  int64_t bytes = 0;
};

// A model's nodes and values, with their types and costs, for to_html().
struct Drawing;

struct InnerTensor {
  std::string name, type;
  std::string op_type;  // Of the node that computes it.
  std::string graph;    // The path to its subgraph. Empty for the main graph.
};

// What to find out about a model, beyond its interface and costs.
struct InfoOptions {
  // Lists the computed tensors whose names hold one of these. `*` stands for any text.
  std::vector<std::string> tensor_patterns;
  bool drawing = false;
};

struct ModelInfo {
  int64_t ir_version = 0;
  std::vector<std::pair<std::string, int64_t>> opsets;  // By domain.
  std::vector<TensorInfo> inputs, outputs;
  ModelSummary summary;
  std::vector<NodeCost> costliest_nodes;
  std::vector<WeightInfo> largest_weights;
  std::optional<TargetReport> target;  // If the options give a target or limits.
  // Each if InfoOptions asks for it.
  std::optional<std::vector<InnerTensor>> tensors;
  std::shared_ptr<const Drawing> drawing;
};

// Of the options, those that fix dims or change the inputs and outputs apply. It reads no weights, unless they give a
// target or limits: it then makes a run that writes nothing.
ModelInfo inspect_model(const ModelInput& input, const Options& options = {}, const InfoOptions& wanted = {});

// A serialized copy with the metrics in the `metadata_props` of the model, its graphs, nodes and values.
std::string annotate_model(const ModelInput& input, std::string_view prefix, const Options& options = {});

struct NodeEntry {
  std::string graph;  // The path to a subgraph or function. Empty for the main graph.
  std::string op_type, name;
  std::vector<std::string> inputs, outputs;
};

struct NodeChange {
  NodeEntry before, after;
  std::vector<std::string> differences;
};

struct ValueEntry {
  std::string graph, name;
  std::vector<std::string> differences;  // Of a value that changed.
};

enum class Fate : uint8_t {
  Kept,
  Changed,   // It has other attributes or weights, or has taken in other nodes.
  Fused,     // It went into other nodes.
  Replaced,  // It was written out as new nodes.
  Merged,    // An equal node does its work.
  Folded,    // It became a constant.
  Removed,
};
enum class Novelty : uint8_t { Kept, Changed, New };

std::string_view name_of(Fate fate);
std::string_view name_of(Novelty novelty);

// What became of a node of the first model.
struct NodeFate {
  NodeEntry node;
  Fate kind = Fate::Kept;
  std::string rule;          // A rule or an edit. It is empty for a kept node, and where no run was recorded.
  std::vector<size_t> into;  // Indices of GraphDiff::sources. For a folded node, these read the constant.
  std::string text;          // As in "fused into Conv (conv1) by fuse_batch_norm".
};

// Where a node of the second model comes from.
struct NodeSource {
  NodeEntry node;
  Novelty kind = Novelty::Kept;
  std::string rule;
  std::vector<size_t> from;  // Indices of GraphDiff::fates.
  std::string text;
};

// A run records what it does to each node. Other models are paired by names and structure. Values are paired by name.
struct GraphDiff {
  // Every node of each model: a node before those of its subgraphs, and the main graph before the functions.
  std::vector<NodeFate> fates;
  std::vector<NodeSource> sources;
  std::vector<NodeEntry> removed_nodes, added_nodes;
  std::vector<NodeChange> changed_nodes;
  std::vector<ValueEntry> removed_values, added_values, changed_values;
};

GraphDiff diff_models(const ModelInput& a, const ModelInput& b, const Options& options = {});

constexpr size_t kUsualDiffLimit = 50;

std::string format_info(const ModelInfo& info);
// `limit` is the most entries that a section lists.
std::string format_diff(const GraphDiff& diff, size_t limit = kUsualDiffLimit);
// One line for each node of the first model whose name, or the name of an output, holds one of the texts.
std::string format_fates(const GraphDiff& diff, const std::vector<std::string>& texts);
std::string to_json(const ModelInfo& info);
std::string to_json(const GraphDiff& diff);

}  // namespace onnxtrim
