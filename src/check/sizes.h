#pragma once

#include <optional>
#include <vector>

#include "base/cancellation.h"
#include "infer/analysis.h"

namespace onnxtrim {

// The dims of each of the main graph's inputs. -1 is a size that is still open. Empty where no rank is declared.
using InputSizes = std::vector<Ints>;

// A model that is analysed again and again, for different sizes of its inputs.
class SizedModel {
 public:
  SizedModel(Model model, bool trust_dim_names, const ShouldCancel& should_cancel);

  Graph graph() const { return model_.graph; }
  // False if a node provably cannot run at these sizes, or some value would be huge.
  bool analyse(const InputSizes& sizes);

 private:
  Model model_;
  Schemas schemas_;
  Options options_;
  std::optional<Analysis> analysis_;
  std::vector<Value> shaped_;  // The main graph's results that have a shape at any size.
};

// Which of the open dims grow. The others get the batch size.
enum class Growth : uint8_t { AllButBatch, LastAxis, InStep, All };
constexpr int kGrowths = 4;
constexpr int kSizeLevels = 7;

struct SizeWish {
  int64_t batch = 1;
  int level = 0;  // 0 asks for sizes of 1, the last level for about a thousand.
  Growth growth = Growth::AllButBatch;
  int variant = 0;
};

// Finds sizes for a model's dynamic dims that agree with what inference knows.
class SizeChooser {
 public:
  // Two copies of one model. With `guesses`, dims are also equal where their names or their uses suggest it.
  SizeChooser(Model symbolic, Model probe, bool guesses, const ShouldCancel& should_cancel);

  bool has_choice() const { return !symbols_.empty(); }
  // The model, analysed for sizes as near to the wish as it allows.
  Graph choose(const SizeWish& wish);

 private:
  struct Symbol {
    Dim dim;
    bool is_batch = false, is_last = false;
  };
  void collect_symbols();
  void equate_masks();
  Ints candidates(size_t index, const SizeWish& wish) const;
  std::optional<InputSizes> sizes_for(const Ints& values) const;
  bool accepts(const Ints& values);

  SizedModel symbolic_, probe_;
  std::vector<Shape> formulas_;  // By input.
  std::vector<Symbol> symbols_;
  int analyses_left_ = 0;
};

}  // namespace onnxtrim
