#include "check/runner.h"

#include <algorithm>
#include <system_error>

#include "base/checked.h"
#include "base/fail.h"
#include "base/input_file.h"
#include "base/output_file.h"
#include "check/piecewise.h"
#include "edit/functions.h"
#include "ir/writable.h"
#include "onnx/reader.h"
#include "onnx/writer.h"

namespace onnxtrim {
namespace {

namespace fs = std::filesystem;

constexpr int kFirstSeededDropout = 12;
constexpr size_t kLongestMessage = 500;

// Seeds the random nodes for as long as it lives. All get one seed: neither names nor order survive rewriting.
class Seeding {
 public:
  explicit Seeding(const Model& model) {
    for (const Node node : nodes_within(model)) {
      if (!draws(node)) continue;
      found_ = true;
      if (std::ranges::count(node->attributes, "seed", &Attribute::name) > 0) continue;
      node->attributes.push_back(node.is(Op::Dropout) ? Attribute{"seed", int64_t{1}} : Attribute{"seed", 1.0F});
      seeded_.push_back(node);
    }
  }
  Seeding(const Seeding&) = delete;
  Seeding& operator=(const Seeding&) = delete;
  ~Seeding() {
    for (const Node node : seeded_) node->attributes.pop_back();
  }
  bool found_random_nodes() const { return found_; }

 private:
  std::vector<Node> seeded_;
  bool found_ = false;
};

}  // namespace

bool draws(Node node) {
  return has_trait(node.op(), kRandom) ||
         (node.is(Op::Dropout) && node.opset() >= kFirstSeededDropout && node.input(2));
}

// While it loads a model, the runtime holds the weights up to three times.
int64_t default_memory_limit() { return os::memory_size() / 3; }

void RunContext::tell(std::string step, int64_t done, int64_t total) const {
  if (on_progress) on_progress({std::move(step), done, total});
}

bool RunContext::needs_pieces(const Model& model) const {
  int64_t size = 0;
  for_each_stored_tensor(model, [&](const Tensor& tensor) { size = saturating_add(size, tensor.byte_size()); });
  return size > memory_limit;
}

RunContext run_context(const CheckOptions& options, Executor* executor, ShouldCancel should_cancel) {
  return {executor, std::move(should_cancel), options.memory_limit.value_or(default_memory_limit()),
          options.on_progress};
}

Model load_file(const fs::path& file, const ShouldCancel& should_cancel) {
  Model model = read_model(file, should_cancel).model;
  make_writable(model);
  return model;
}

Model load_inlined(const LoadModel& load, const ShouldCancel& should_cancel) {
  Model model = load();
  if (model.functions.empty()) return model;
  try {
    inline_functions(model, should_cancel);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::Cancelled) throw;
    return load();
  }
  drop_unused_functions(model);
  make_writable(model);
  return model;
}

ScratchFolder::ScratchFolder() {
  std::error_code error;
  path_ = temporary_beside(fs::temp_directory_path(error) / "");
  if (error) fail(ErrorKind::Io, "the check finds no temporary folder (see TMPDIR): {}", error.message());
  if (!os::create_private_folder(path_)) fail_with_errno("create", path_);
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

template <class Call>
auto Runner::call_runtime(const Call& call) const {
  stop_if_cancelled(runtime_.should_cancel);
  try {
    return call();
  } catch (const Error&) {
    throw;
  } catch (const std::exception& error) {
    stop_if_cancelled(runtime_.should_cancel);
    std::string message = std::string(error.what()).substr(0, kLongestMessage);
    std::ranges::replace(message, '\n', ' ');
    throw RuntimeRefusal(message.erase(message.find_last_not_of(" .") + 1));
  }
}

Runner::Runner(const Model& model, fs::path file, RunContext runtime)
    : runtime_(std::move(runtime)), file_(std::move(file)), runs_in_pieces_(runtime_.needs_pieces(model)) {
  for (const GraphOutput& output : model.graph->output_info) output_names_.push_back(output.name);
  const Seeding seeding(model);
  draws_ = seeding.found_random_nodes() && !runs_in_pieces_;
  // Only a seeded copy can be compared, but the file itself must load too.
  if (draws_ && !file_.empty()) call_runtime([&] { return runtime_.executor->open(file_); });
  if (draws_ || file_.empty()) {
    file_ = scratch_.emplace().path() / "model.onnx";
    write_model(model, file_, {}, {.should_cancel = runtime_.should_cancel});
  }
  if (!runs_in_pieces_) open();
}

void Runner::open() {
  session_ = call_runtime([&] { return runtime_.executor->open_on_all_cores(file_); });
}

Outputs Runner::run(const Feeds& feeds) {
  if (runs_in_pieces_) {
    Model model = load_inlined([&] { return load_file(file_, runtime_.should_cancel); }, runtime_.should_cancel);
    return std::move(run_in_pieces(model, {feeds}, runtime_)[0]);
  }
  if (!session_) open();
  // A generator's state lives in the session, and even a run that fails may advance it.
  const std::unique_ptr<Session> spent = draws_ ? std::move(session_) : nullptr;
  auto results = call_runtime([&] { return (spent ? spent : session_)->run(feeds); });
  if (results.size() != output_names_.size()) throw RuntimeRefusal("the runtime did not return every output");
  Outputs outputs;
  for (size_t index = 0; index < results.size(); ++index) outputs[output_names_[index]] = std::move(results[index]);
  return outputs;
}

}  // namespace onnxtrim
