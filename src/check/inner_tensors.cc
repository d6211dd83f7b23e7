#include "check/inner_tensors.h"

#include <algorithm>
#include <utility>

#include "check/piecewise.h"
#include "check/trials.h"
#include "onnx/writer.h"

namespace onnxtrim {

bool may_be_float(Value value) {
  return is_float(value.element_type()) || value->type.element == ElementType::Undefined;
}

std::vector<Feeds> find_feeds(const LoadModel& load, const std::filesystem::path& file, CheckOptions options,
                              const RunContext& runtime) {
  options.runs = std::max(options.runs, 1);
  options = resolve_inputs(std::move(options), load());
  Runner runner(load(), file, runtime);
  std::vector<Feeds> feeds;
  for (Trial& trial : find_trials(load, runner, options, runtime).trials) feeds.push_back(std::move(trial.feeds));
  return feeds;
}

void visit_inner_tensors(const Model& model, const CheckOptions& options, const RunContext& runtime,
                         const std::function<void(std::string_view name, const HostTensor&)>& visit) {
  const ScratchFolder scratch;
  const std::filesystem::path file = scratch.path() / "model.onnx";
  write_model(model, file, {}, {.should_cancel = runtime.should_cancel});
  const auto load = [&] { return load_file(file, runtime.should_cancel); };
  const std::vector<Feeds> feeds = find_feeds(load, file, options, runtime);
  Model copy = load();
  const auto show = [&](size_t /*run*/, Value value, const HostTensor& tensor) {
    if (is_float(static_cast<ElementType>(tensor.element_type))) visit(value->name, tensor);
  };
  run_in_pieces(copy, feeds, runtime, {may_be_float, show, "Measuring the tensors"});
}

}  // namespace onnxtrim
