#include "inspect/annotate.h"

#include <algorithm>

#include "inspect/meter.h"
#include "onnx/encoder.h"
#include "onnx/metadata.h"

namespace onnxtrim {
namespace {

class Annotator {
 public:
  Annotator(Model& model, const AnnotationOptions& options) : model_(model), options_(options), meter_(model) {}

  void run() {
    const int64_t size = encode_model(model_).size();
    meter_.on_node = [&](Node node, const Work& work) { edit_metadata(node, edits_for(work)); };
    meter_.on_graph = [&](Graph graph, const Work& work) {
      edit_metadata(graph, edits_for(work));
      if (options_.values) annotate_values(graph);
    };
    const Metrics metrics = meter_.measure();
    const MetadataEdits totals = {
        {key("macs"), exact_text(metrics.macs)},
        {key("flops"), exact_text(metrics.flops)},
        {key("mem_access"), exact_text(metrics.memory_access)},
        {key("memory_footprint"), exact_text(metrics.memory_footprint)},
        {key("compute_density"), exact_text(metrics.compute_density)},
        {key("model_size"), std::to_string(size)},
        omission(std::max(metrics.compute_density.omitted_nodes, metrics.memory_footprint.omitted_nodes))};
    for (const auto& total : totals) {
      std::erase_if(model_.metadata, [&](const auto& entry) { return entry.first == total.first; });
      if (total.second) model_.metadata.emplace_back(total.first, *total.second);
    }
  }

 private:
  std::string key(std::string_view name) const { return std::string(options_.prefix).append(name); }

  MetadataEdits::value_type omission(int64_t nodes) const {
    return {key("omitted_nodes"), nodes > 0 ? std::optional(std::to_string(nodes)) : std::nullopt};
  }

  MetadataEdits edits_for(const Work& work) const {
    return {{key("macs"), exact_text(meter_.figure(work.macs))},
            {key("flops"), exact_text(meter_.figure(work.macs, 2))},
            {key("mem_access"), exact_text(meter_.figure(work.traffic))},
            omission(std::max(work.macs.omitted, work.traffic.omitted))};
  }

  MetadataEdits edits_for(Value value) {
    const Tally bytes = meter_.bytes_of(value);
    return {{key("bytes"), bytes.omitted == 0 ? std::optional(exact_text(meter_.figure(bytes))) : std::nullopt}};
  }

  void annotate_values(Graph graph) {
    for (const Value value : graph->initializers) edit_metadata(value, edits_for(value));
    for (const Value input : graph->inputs) {
      if (input->declared) edit_metadata(*input->declared, edits_for(input));
    }
    for (size_t slot = 0; slot < graph.outputs().size(); ++slot)
      edit_metadata(graph->output_info[slot].declared, edits_for(graph.outputs()[slot]));
    for (const Node node : graph.nodes()) {
      for (const Value output : node.outputs()) {
        if (output) annotate_result(output);
      }
    }
  }

  void annotate_result(Value value) {
    const auto is_output = [&](const Use& use) { return use.node == value->graph->results; };
    if (!value->declared && value.element_type() != ElementType::Undefined &&
        std::ranges::none_of(value->uses, is_output)) {
      Declaration& declared = value->declared.emplace(Declaration{TypeKind::Tensor, value.element_type()});
      if (value.shape() != nullptr) {
        declared.dims.emplace();
        for (const Dim dim : *value.shape()) declared.dims->push_back({dim.constant().value_or(-1)});
      }
    }
    if (value->declared) edit_metadata(*value->declared, edits_for(value));
  }

  Model& model_;
  const AnnotationOptions& options_;
  Meter meter_;
};

}  // namespace

void annotate(Model& model, const AnnotationOptions& options) { Annotator(model, options).run(); }

}  // namespace onnxtrim
