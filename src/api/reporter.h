#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "inspect/diff.h"
#include "inspect/explain.h"
#include "inspect/target_survey.h"
#include "ir/journal.h"
#include "onnxtrim/report.h"
#include "rewrite/driver.h"
#include "rewrite/refusals.h"
#include "target/target.h"

namespace onnxtrim {

// Fills in a report as the pipeline goes, from the analyses that the driver makes anyway.
class Reporter {
 public:
  // The model is still as it was read.
  Reporter(Model& model, const Options& options, const Target& target, const ReportOptions& wanted, Report& report);

  // The model is as it was read, for the first time or again.
  void on_start();
  // A custom rewriter has made `next` of the model.
  void on_replacing(Model& next);
  void on_first_analysis();
  void on_rewritten(Driver& driver, std::span<const Rule* const> rules, Lowering* lowering);
  // The driver still lives.
  void on_writable(const std::map<std::string_view, int64_t>& fired);

 private:
  void count(ModelSummary& summary) const;

  Model& model_;
  const Options& options_;
  const Target& target_;
  const ReportOptions& wanted_;
  Report& report_;
  Snapshot original_;
  OriginalInputs original_inputs_;
  std::optional<Journal> journal_;
  bool has_settled_ = false;
  std::vector<RuleRefusal> refusals_;
  Hindrances hindrances_;
  CutPoints cut_points_;
};

}  // namespace onnxtrim
