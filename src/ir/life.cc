#include "ir/life.h"

#include <algorithm>

#include "ir/equality.h"

namespace onnxtrim {

void Ending::join(const Ending& other) {
  if (other.fate < fate) *this = {other.fate};
  if (other.fate != fate) return;
  for (const LifeId heir : other.heirs) {
    if (heirs.size() < kMostHeirs && std::ranges::count(heirs, heir) == 0) heirs.push_back(heir);
  }
}

void Life::note_change(std::string_view cause) {
  if (std::ranges::count(changed_by, cause) == 0) changed_by.push_back(cause);
}

bool reads_alike(const Reading& before, const Reading& after) {
  if ((before.value < 0) != (after.value < 0)) return false;
  return before.stored && after.stored ? before.stored == after.stored : !(before.stored && after.is_data);
}

bool is_alike(const NodeForm& before, const NodeForm& after) {
  return before.op_type == after.op_type && before.outputs == after.outputs &&
         same_bits(before.attributes, after.attributes) &&
         std::ranges::equal(before.readings, after.readings, reads_alike);
}

}  // namespace onnxtrim
