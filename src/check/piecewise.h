#pragma once

#include <functional>
#include <string>
#include <vector>

#include "check/piece.h"
#include "check/runner.h"

namespace onnxtrim {

// Which tensors to show. Each is shown as often as it is computed: in each run, and in each turn of a Loop.
struct Watch {
  IsWatched is_watched = [](Value /*value*/) { return false; };  // Weights never are.
  std::function<void(size_t run, Value, const HostTensor&)> show;
  std::string step;  // For the progress, unless empty.
};

// Runs a writable model on each set of feeds, with one piece of it in the runtime at a time.
// Throws RuntimeRefusal.
std::vector<Outputs> run_in_pieces(Model& model, const std::vector<Feeds>& feeds, const RunContext& runtime,
                                   const Watch& watch = {});

}  // namespace onnxtrim
