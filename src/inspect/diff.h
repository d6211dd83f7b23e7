#pragma once

#include <string>
#include <vector>

#include "base/cancellation.h"
#include "inspect/snapshot.h"
#include "ir/lineage.h"
#include "onnxtrim/inspect.h"

namespace onnxtrim {

GraphDiff compare(const Snapshot& before, const Snapshot& after, const Lineage& lineage,
                  const ShouldCancel& should_cancel);
// This is for models without a journal between them.
GraphDiff compare(const Snapshot& before, const Snapshot& after, const ShouldCancel& should_cancel);

// One line of a diff: `mark` is '-', '+' or '~'.
struct DiffLine {
  char mark = ' ';
  std::string text;
  std::string detail;  // What a node reads and makes.
};
struct DiffSection {
  std::string title;
  std::vector<DiffLine> lines;
};
std::vector<DiffSection> sections_of(const GraphDiff& diff);

}  // namespace onnxtrim
