// The data of the report's page, as the scripts in report/ read it.
#include "inspect/page.h"

#include <filesystem>
#include <nlohmann/json.hpp>

#include "base/printable.h"
#include "inspect/diff.h"
#include "inspect/drawing.h"
#include "inspect/page_template.h"
#include "inspect/table.h"
#include "inspect/wording.h"
#include "onnxtrim/report.h"
#include "onnxtrim/simplify.h"

namespace onnxtrim {
namespace {

// Long lists hold arrays instead of objects, which keeps the page of a large model small.
using PageData = nlohmann::json;

template <class Items, class Convert>
PageData page_list(const Items& items, const Convert& convert) {
  PageData list = PageData::array();
  for (const auto& item : items) list.push_back(convert(item));
  return list;
}

PageData cost_data(const Figure& figure) {
  constexpr size_t kLongestCostFormula = 200;
  return PageData::array({figure.value, abridged(figure.formula, kLongestCostFormula), figure.omitted_nodes});
}

PageData drawing_data(const Drawing* drawing) {
  if (drawing == nullptr) return nullptr;
  const auto value_data = [](const Drawing::DrawnValue& value) {
    return PageData::array({value.name, value.type, value.elements, value.graph, value.is_stored, value.escaped_name});
  };
  const auto node_data = [](const Drawing::DrawnNode& node) {
    return PageData::array({node.op_type, node.name, node.scope, node.graph, node.inputs, node.outputs, node.attributes,
                            cost_data(node.macs), cost_data(node.memory_access), node.refusal});
  };
  const auto graph_data = [](const Drawing::DrawnGraph& graph) {
    return PageData::array({graph.name, graph.owner, graph.inputs, graph.outputs});
  };
  return {{"values", page_list(drawing->values, value_data)},
          {"nodes", page_list(drawing->nodes, node_data)},
          {"graphs", page_list(drawing->graphs, graph_data)}};
}

PageData row_data(const TableRow& row) {
  return {{"label", row.label},
          {"texts", PageData::array({row.before, row.after})},
          {"values", PageData::array({row.before_value, row.after_value})},
          {"change", row.change},
          {"fell", row.fell},
          {"grew", row.grew}};
}

PageData layers_data(const LayerComparison& comparison) {
  const auto layer_data = [](const LayerError& layer) {
    return PageData::array({layer.name, layer.op_type, layer.relative_error, layer.cosine, layer.largest_error,
                            layer.lost_elements, layer.jumps});
  };
  return {{"tensors", page_list(comparison.layers, layer_data)},
          {"firstJump", comparison.first_jump ? PageData(*comparison.first_jump) : PageData()},
          {"unpaired", comparison.unpaired}};
}

PageData check_data(const CheckReport& check) {
  const char* if_not_passed = check.verdict == Verdict::Failed ? "failed" : "undecided";
  const auto culprit_data = [](const Culprit& culprit) { return PageData::array({culprit.rule, culprit.node}); };
  return {{"verdict", check.verdict == Verdict::Passed ? "passed" : if_not_passed},
          {"reason", check.reason},
          {"runs", check.runs.size()},
          {"culprits", page_list(check.culprits, culprit_data)},
          {"remedy", check.remedy},
          {"text", format_check(check)},
          {"layers", check.layers ? layers_data(*check.layers) : PageData()}};
}

PageData diff_data(const GraphDiff& diff) {
  const auto fate_data = [](const NodeFate& fate) {
    const char* unless_kept = fate.kind == Fate::Changed ? "changed" : "gone";
    return PageData::array({fate.kind == Fate::Kept ? "" : unless_kept, fate.text, fate.into});
  };
  const auto source_data = [](const NodeSource& source) {
    const char* unless_kept = source.kind == Novelty::Changed ? "changed" : "new";
    return PageData::array({source.kind == Novelty::Kept ? "" : unless_kept, source.text, source.from});
  };
  const auto line_data = [](const DiffLine& line) {
    return PageData::array({std::string(1, line.mark), line.text, line.detail});
  };
  const auto section_data = [&](const DiffSection& section) {
    return PageData{{"title", section.title}, {"lines", page_list(section.lines, line_data)}};
  };
  return {{"fates", page_list(diff.fates, fate_data)},
          {"sources", page_list(diff.sources, source_data)},
          {"sections", page_list(sections_of(diff), section_data)}};
}

PageData common_data(const Invocation& invocation, const ModelSummary& before, const ModelSummary& after) {
  const Table table = table_of(before, after);
  return {{"version", version()},
          {"input", printable(invocation.input)},
          {"output", printable(invocation.output)},
          {"flags", page_list(invocation.options, printable)},
          {"metrics", page_list(table.metrics, row_data)},
          {"operators", page_list(table.operators, row_data)},
          {"footnotes", table.footnotes},
          {"examples", format_sizes(before.metrics.example_sizes)}};
}

std::string page_of_two(const Report& report, std::string_view title, std::string_view kind) {
  PageData data = common_data(report.invocation, report.before, report.after);
  data["kind"] = kind;
  data["title"] = printable(title);
  data["isCut"] = report.is_cut;
  data["notes"] = report.notes;
  data["rules"] = report.rules_fired;
  data["drawings"] = PageData::array({drawing_data(report.drawn_before.get()), drawing_data(report.drawn_after.get())});
  if (report.check) data["check"] = check_data(*report.check);
  if (report.diff) data["diff"] = diff_data(*report.diff);
  if (report.obstacles) data["obstacles"] = page_list(*report.obstacles, [](const Obstacle& one) { return one.text; });
  if (report.target) data["refusals"] = format_remaining(*report.target);
  return page_around(data.dump());
}

}  // namespace

std::string to_html(const Report& report, std::string_view title) { return page_of_two(report, title, "run"); }

std::string comparison_to_html(const Report& report, std::string_view title) {
  return page_of_two(report, title, "comparison");
}

std::string to_html(const ModelInfo& info, const Invocation& invocation) {
  PageData data = common_data(invocation, info.summary, info.summary);
  data["kind"] = "model";
  data["title"] =
      invocation.input.empty() ? "model" : printable(std::filesystem::path(invocation.input).filename().string());
  data["opsets"] = info.opsets;
  data["drawings"] = PageData::array({drawing_data(info.drawing.get())});
  if (info.target) data["refusals"] = format_prediction(*info.target);
  return page_around(data.dump());
}

}  // namespace onnxtrim
