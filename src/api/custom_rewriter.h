#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <unordered_set>

#include "ir/model.h"
#include "onnxtrim/options.h"

namespace onnxtrim {

// It is counted, skipped and blamed like a rule.
constexpr std::string_view kCustomRewriter = "custom_rewriter";

// The turns that the caller's rewriter takes in one run.
class RewriterTurns {
 public:
  explicit RewriterTurns(const Options& options);

  // What the rewriter makes of a writable model. Nothing once there is no more to do, or it is going in circles.
  std::optional<Model> take(const Model& settled);
  bool gave_up() const { return gave_up_; }

 private:
  const Options& options_;
  bool is_wanted_;
  bool gave_up_ = false;
  std::unordered_set<uint64_t> offered_;  // Hashes of models.
};

}  // namespace onnxtrim
