#include "api/drawing.h"

#include "api/pipeline.h"
#include "edit/interface/listed_initializers.h"
#include "infer/analysis.h"
#include "inspect/drawing.h"
#include "onnx/reader.h"
#include "target/choice.h"

namespace onnxtrim {

std::shared_ptr<const Drawing> draw_input(const ModelInput& input, const Options& options, DrawnState state,
                                          const std::map<std::string, int64_t>& examples) {
  Model model = read_model(input, options.should_cancel).model;
  if (state == DrawnState::Edited) {
    apply_edits(model, options);
  } else {
    settle_listed_initializers(model, options);
  }
  Schemas schemas(model);
  const Analysis analysis(model, schemas, options);
  return std::make_shared<Drawing>(draw(model, chosen_target(options), examples));
}

}  // namespace onnxtrim
