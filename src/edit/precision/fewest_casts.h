#pragma once

#include <vector>

#include "edit/precision/type_groups.h"

namespace onnxtrim {

// Which groups get the new type, given those that must keep the old one. A sequence or optional cannot be cast, so all
// around it agree. If `spares_casts`, a few light nodes also keep the old type where that saves Casts.
std::vector<bool> choose_converted(const TypeGroups& groups, const std::vector<bool>& stays, bool spares_casts);

}  // namespace onnxtrim
