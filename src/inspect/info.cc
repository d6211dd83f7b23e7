#include "inspect/info.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/printable.h"
#include "infer/analysis.h"
#include "infer/declarations.h"
#include "inspect/meter.h"
#include "inspect/table.h"
#include "inspect/wording.h"

namespace onnxtrim {
namespace {

constexpr size_t kListed = 10;
constexpr size_t kWidestColumn = 48;
constexpr size_t kLongestFormula = 300;

// An analysis computes with constants, and no shape depends on one this large.
void hide_weights(Model& model) {
  const auto is_large = [](const Tensor& data) {
    return data && data.byte_size() > (is_integer(data.type()) ? 16 : 1) * kSmallTensorBytes;
  };
  for (const Node node : nodes_within(model)) {
    const Tensor* data = node.is(Op::Constant) && node.output() ? node.attribute<Tensor>("value") : nullptr;
    if (data == nullptr || !is_large(*data)) continue;
    Model::replace_uses(node.output(), model.add_initializer(node->graph, node.output()->name, *data));
    Model::erase_node(node);
  }
  for (const Graph graph : graphs_within(model)) {
    for (const Value value : graph->initializers) value->frozen |= is_large(value->stored);
  }
}

// Keeps the first few items in descending order of their keys, earlier ones first among equals.
template <class Item, class Key>
void rank(std::vector<Item>& top, Item item, const Key& key) {
  const auto place = std::ranges::upper_bound(top, key(item), std::greater(), key);
  top.insert(place, std::move(item));
  if (top.size() > kListed) top.pop_back();
}

TensorInfo tensor_info(const std::string& name, const Declaration& declared) {
  TensorInfo info{printable(name), format_type(declared)};
  if (declared.kind != TypeKind::Tensor || !declared.dims) return info;
  std::ranges::transform(*declared.dims, std::back_inserter(info.dims.emplace()), [](const DeclaredDim& dim) {
    if (dim.size >= 0) return DimInfo(dim.size);
    return dim.name.empty() ? DimInfo() : DimInfo(printable(dim.name));
  });
  return info;
}

using Row = std::vector<std::string>;

// Columns are as wide as they need to be; the first `right_aligned` hold numbers.
std::string section(std::string_view title, const std::vector<Row>& rows, size_t right_aligned = 0) {
  if (rows.empty()) return {};
  std::vector<size_t> widths(rows[0].size());
  for (const Row& row : rows) {
    for (size_t column = 0; column < row.size(); ++column)
      widths[column] = std::clamp(row[column].size(), widths[column], kWidestColumn);
  }
  std::string text = fmt::format("\n{}:\n", title);
  for (const Row& row : rows) {
    for (size_t column = 0; column < row.size(); ++column) {
      text += column < right_aligned ? fmt::format("  {:>{}}", row[column], widths[column])
                                     : fmt::format("  {:<{}}", row[column], widths[column]);
    }
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

std::string tensor_section(std::string_view title, const std::vector<TensorInfo>& tensors) {
  std::vector<Row> rows;
  for (const TensorInfo& tensor : tensors) rows.push_back({tensor.name, tensor.type});
  return section(title, rows);
}

std::string inner_tensor_section(const std::vector<InnerTensor>& tensors) {
  if (tensors.empty()) return "No computed tensor has such a name.\n";
  std::vector<Row> rows;
  for (const auto& [name, type, op_type, graph] : tensors)
    rows.push_back({op_type, type, name, graph.empty() ? "" : "in " + graph});
  return section("Tensors", rows).substr(1);
}

}  // namespace

ModelInfo gather_info(Model& model, const Options& options) {
  ModelInfo info{.ir_version = model.ir_version};
  for (const auto& [domain, version] : model.opsets)
    info.opsets.emplace_back(domain.empty() ? "ai.onnx" : printable(domain), version);
  hide_weights(model);
  Schemas schemas(model);
  const Analysis analysis(model, schemas, options);

  Meter meter(model);
  meter.on_node = [&](Node node, const Work& work) {
    if (!node.subgraphs().empty()) return;
    const std::string& name = node->name.empty() && node.output() ? node.output()->name : node->name;
    rank(info.costliest_nodes,
         {printable(node.op_type()), printable(name), meter.figure(work.macs), meter.figure(work.traffic)},
         [](const NodeCost& cost) { return std::pair(cost.macs.value, cost.memory_access.value); });
  };
  meter.on_weight = [&](const Weight& weight) {
    rank(info.largest_weights,
         {{printable(weight.value->name), format_type(weight.element, weight.dims)}, weight.bytes},
         [](const WeightInfo& listed) { return listed.bytes; });
  };
  info.summary.metrics = meter.measure();

  declare_inferred_types(model, ValueInfo::None);
  for (const Value input : model.graph->inputs)
    info.inputs.push_back(tensor_info(input->name, input->declared.value_or(Declaration())));
  for (const GraphOutput& output : model.graph->output_info)
    info.outputs.push_back(tensor_info(output.name, output.declared));
  return info;
}

std::string format_info(const ModelInfo& info) {
  if (info.tensors) return inner_tensor_section(*info.tensors) + (info.target ? format_prediction(*info.target) : "");
  std::string text = fmt::format("IR version {}", info.ir_version);
  for (const auto& [domain, version] : info.opsets) text += fmt::format(", opset {} {}", domain, version);
  text += '\n' + tensor_section("Inputs", info.inputs) + tensor_section("Outputs", info.outputs);

  std::vector<Row> operators, metrics, nodes, weights;
  for (const auto& [op_type, count] : info.summary.operators) operators.push_back({op_type, std::to_string(count)});
  for (const auto& [label, unit, figure] : figures_of(info.summary)) {
    const bool has_formula = !figure.formula.empty() && unit != Unit::Density;
    metrics.push_back(
        {label, format_value(figure, unit), has_formula ? abridged(figure.formula, kLongestFormula) : ""});
  }
  for (const auto& [op_type, name, macs, access] : info.costliest_nodes)
    nodes.push_back({format_value(macs, Unit::Count), format_value(access, Unit::Bytes), op_type, name});
  for (const auto& [tensor, bytes] : info.largest_weights)
    weights.push_back({format_bytes(static_cast<double>(bytes)), tensor.type, tensor.name});

  text += section("Operators", operators) + section("Metrics", metrics);
  for (const std::string& line : footnotes(info.summary, info.summary, !info.summary.metrics.example_sizes.empty()))
    text += fmt::format("  {}\n", line);
  text += section("Costliest nodes (MACs, memory access)", nodes, 2) + section("Largest weights", weights, 1);
  return info.target ? text + format_prediction(*info.target) : text;
}

}  // namespace onnxtrim
