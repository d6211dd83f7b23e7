#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "ir/model.h"
#include "onnxtrim/inspect.h"

namespace onnxtrim {

using LifeId = uint32_t;
constexpr LifeId kNoLife = UINT32_MAX;
// One node may have a part in thousands, and so may each node before it.
constexpr size_t kMostHeirs = 64;

// What a node reads, in terms that outlast the value's record.
struct Reading {
  int64_t value = -1;  // Its id, unless the input is omitted.
  LifeId producer = kNoLife;
  Tensor stored;
  bool is_data = false;  // It is no constant, size or parameter of a subgraph.
};

// What a node does.
struct NodeForm {
  std::string op_type;
  Attributes attributes;  // Without subgraphs.
  std::vector<Reading> readings;
  size_t outputs = 0;
};

// What became of a node, and the nodes that it went into.
struct Ending {
  Fate fate = Fate::Removed;
  std::vector<LifeId> heirs;

  // Of two fates, the one that leaves more of the node wins.
  void join(const Ending& other);
};

// A node, from the change that made it to the change that erased it.
struct Life {
  Node node;                  // It is null once the life has ended.
  LifeId original = kNoLife;  // The node of the original of which it is a version or a copy.
  LifeId owner = kNoLife;     // For the Boundary of a loop's body, the loop.
  bool is_boundary = false;
  bool is_known = false;  // When it was erased, its results were constants or sizes.
  NodeForm form;          // As of the last change.
  std::string_view made_by, ended_by;
  std::vector<std::string_view> changed_by;
  Ending ending;  // Kept means that the heirs are its next versions.

  void note_change(std::string_view cause);
};

// Whether the slot holds the same in both. A constant may have taken the place of its computation.
bool reads_alike(const Reading& before, const Reading& after);
bool is_alike(const NodeForm& before, const NodeForm& after);

}  // namespace onnxtrim
