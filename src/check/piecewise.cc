#include "check/piecewise.h"

#include <algorithm>
#include <map>
#include <memory>
#include <numeric>
#include <unordered_map>
#include <utility>

#include "base/checked.h"
#include "infer/size_probe.h"
#include "tensor/host_conversion.h"
#include "tensor/numbers.h"

namespace onnxtrim {
namespace {

// Larger pieces would save nothing.
constexpr int64_t kLargestPiece = int64_t{128} << 20;

// The sizes of the run whose inputs take the most bytes.
InputSizes largest_sizes(Graph main, const std::vector<Feeds>& feeds) {
  const auto bytes_of = [](const Feeds& given) {
    return std::accumulate(given.begin(), given.end(), size_t{0},
                           [](size_t sum, const auto& feed) { return sum + feed.second.bytes.size(); });
  };
  std::unordered_map<std::string_view, Ints> by_name;
  for (const auto& [name, tensor] : *std::ranges::max_element(feeds, {}, bytes_of)) by_name[name] = tensor.dims;
  InputSizes sizes;
  for (const Value input : main->inputs)
    sizes.push_back(input->type.kind == TypeKind::Tensor ? by_name[input->name] : Ints());
  return sizes;
}

class PiecewiseRuns {
 public:
  PiecewiseRuns(const Model& model, const RunContext& runtime, const Watch& watch)
      : main_(model.graph),
        cutter_(model, std::min(runtime.memory_limit, kLargestPiece)),
        runtime_(runtime),
        watch_(watch) {
    runtime_.memory_limit = kInt64Max;
  }

  std::vector<Outputs> run_all(const std::vector<Feeds>& feeds) {
    std::unordered_map<std::string_view, Value> inputs;
    for (const Value input : main_->inputs) inputs.emplace(input->name, input);
    held_.resize(feeds.size());
    Runs runs;
    for (size_t run = 0; run < feeds.size(); ++run) {
      runs.push_back(run);
      for (const auto& [name, tensor] : feeds[run]) {
        if (!inputs.contains(name)) throw RuntimeRefusal("it has no input '" + name + "'");
        held_[run][inputs.at(name)->id].push_back(tensor);
      }
      for (const Value input : main_->inputs) show(run, input);
    }
    run_graph(main_, runs);
    std::vector<Outputs> outputs(feeds.size());
    for (const size_t run : runs) {
      for (const Value output : main_.outputs()) outputs[run][output->name] = held_[run][output->id];
    }
    return outputs;
  }

 private:
  using Runs = std::vector<size_t>;
  struct LoadedPiece {
    std::vector<std::pair<Value, std::string>> inputs;
    std::vector<std::string> outputs;
    std::unique_ptr<Runner> runner;
  };

  bool is_watched(Value value) const { return !cutter_.is_weight(value) && watch_.is_watched(value); }

  const HostTensor& tensor_of(size_t run, Value value) {
    const std::vector<HostTensor>& tensors = held_[run][value->id];
    if (tensors.size() != 1) throw RuntimeRefusal("'" + value->name + "' is no tensor");
    return tensors[0];
  }

  int64_t number_of(size_t run, Value value) {
    const Ints numbers = ints_of(from_host(tensor_of(run, value))).value_or(Ints());
    if (numbers.size() != 1) throw RuntimeRefusal("'" + value->name + "' is no single number");
    return numbers[0];
  }

  void show(size_t run, Value value) {
    const std::vector<HostTensor>& tensors = held_[run][value->id];
    if (tensors.size() == 1 && is_watched(value)) watch_.show(run, value, tensors[0]);
  }

  void run_graph(Graph graph, const Runs& runs) {
    if (runs.empty()) return;
    if (!pieces_.contains(graph->id))
      pieces_[graph->id] = cutter_.cut(graph, [&](Value value) { return is_watched(value); });
    const std::vector<ModelPiece>& pieces = pieces_.at(graph->id);
    for (const ModelPiece& piece : pieces) {
      if (open_loops_ == 0 && !watch_.step.empty())
        runtime_.tell(watch_.step, &piece - pieces.data(), std::ssize(pieces));
      run_piece(piece, runs);
      for (const size_t run : runs) {
        for (const Value value : piece.spent) held_[run].erase(value->id);
      }
      if (piece.opened.is(Op::If)) run_if(piece.opened, runs);
      if (piece.opened.is(Op::Loop)) watch_loop(piece.opened, runs);
    }
  }

  LoadedPiece load(const ModelPiece& piece, size_t run) {
    const auto [model, inputs] = cutter_.extract(
        piece, [&](Value value) { return static_cast<ElementType>(tensor_of(run, value).element_type); });
    LoadedPiece loaded{.runner = std::make_unique<Runner>(model, std::filesystem::path(), runtime_)};
    for (size_t index = 0; index < inputs.size(); ++index)
      loaded.inputs.emplace_back(inputs[index], model.graph->inputs[index]->name);
    for (const GraphOutput& output : model.graph->output_info) loaded.outputs.push_back(output.name);
    return loaded;
  }

  void run_piece(const ModelPiece& piece, const Runs& runs) {
    if (piece.results.empty()) return;
    LoadedPiece& loaded = loaded_[&piece];
    if (!loaded.runner) loaded = load(piece, runs[0]);
    for (const size_t run : runs) {
      Feeds feeds;
      for (const auto& [value, name] : loaded.inputs) {
        for (const HostTensor& tensor : held_[run][value->id]) feeds.emplace_back(name, tensor);
      }
      Outputs outputs = loaded.runner->run(feeds);
      for (size_t index = 0; index < piece.results.size(); ++index) {
        held_[run][piece.results[index]->id] = std::move(outputs.at(loaded.outputs[index]));
        show(run, piece.results[index]);
      }
      for (const Value value : piece.spent) held_[run].erase(value->id);
    }
    if (open_loops_ == 0) loaded_.clear();
  }

  void run_if(Node node, const Runs& runs) {
    for (const bool is_then : {true, false}) {
      const Graph* branch = node.attribute<Graph>(is_then ? "then_branch" : "else_branch");
      Runs taking = runs;
      std::erase_if(taking, [&](size_t run) { return (number_of(run, node.input(0)) != 0) != is_then; });
      if (branch == nullptr || branch->outputs().size() < node.outputs().size())
        throw RuntimeRefusal("an If lacks a branch or one of its outputs");
      run_graph(*branch, taking);
      for (const size_t run : taking) {
        for (const Value output : node.outputs()) {
          if (!output) continue;
          held_[run][output->id] = held_[run][branch->outputs()[output->index]->id];
          show(run, output);
        }
        for (const Value result : branch->outputs()) held_[run].erase(result->id);
      }
    }
  }

  // The pieces of its body stay loaded from turn to turn.
  void watch_loop(Node node, const Runs& runs) {
    const Graph* body = node.attribute<Graph>("body");
    const size_t count = node.inputs().size();
    const bool fits = body != nullptr && count >= 2 && (*body)->inputs.size() == count;
    if (!fits || body->outputs().size() + 1 < count) return;  // The runtime says what is wrong.
    ++open_loops_;
    for (const size_t run : runs) watch_turns(node, *body, run);
    if (--open_loops_ == 0) loaded_.clear();
  }

  void watch_turns(Node node, Graph body, size_t run) {
    const auto set_number = [&](Value input, ElementType type, int64_t number) {
      held_[run][input->id] = {to_host(int_tensor({&number, 1}, Ints(declared_dims(input).size(), 1), type))};
    };
    const int64_t turns = node.input(0) ? number_of(run, node.input(0)) : kInt64Max;
    std::vector<Value> sources(node.inputs().begin() + 1, node.inputs().end());  // The condition, and what is carried.
    for (int64_t turn = 0; turn < turns && (!sources[0] || number_of(run, sources[0]) != 0); ++turn) {
      stop_if_cancelled(runtime_.should_cancel);
      std::vector<HostTensor> carried;
      for (size_t slot = 1; slot < sources.size() && sources[slot]; ++slot)
        carried.push_back(tensor_of(run, sources[slot]));
      set_number(body->inputs[0], ElementType::Int64, turn);
      set_number(body->inputs[1], ElementType::Bool, 1);
      for (size_t index = 0; index < carried.size(); ++index) {
        held_[run][body->inputs[index + 2]->id] = {std::move(carried[index])};
        show(run, body->inputs[index + 2]);
      }
      run_graph(body, {run});
      std::copy_n(body.outputs().begin(), sources.size(), sources.begin());
    }
  }

  Graph main_;
  PieceCutter cutter_;
  RunContext runtime_;
  const Watch& watch_;
  std::map<uint32_t, std::vector<ModelPiece>> pieces_;                       // By the id of their graph.
  std::vector<std::unordered_map<uint32_t, std::vector<HostTensor>>> held_;  // By run, and by the id of a value.
  std::map<const ModelPiece*, LoadedPiece> loaded_;
  int open_loops_ = 0;
};

}  // namespace

std::vector<Outputs> run_in_pieces(Model& model, const std::vector<Feeds>& feeds, const RunContext& runtime,
                                   const Watch& watch) {
  SizeProbe probe(model, false, runtime.should_cancel);
  probe.analyse(largest_sizes(model.graph, feeds));
  return PiecewiseRuns(model, runtime, watch).run_all(feeds);
}

}  // namespace onnxtrim
