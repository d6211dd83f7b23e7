#pragma once

#include "rewrite/rewriter.h"

namespace onnxtrim {

// Discards the shape arithmetic under a main graph or function, and emits what its readers need anew,
// provided that this takes fewer nodes.
Outcome rebuild_shape_arithmetic(Rewriter& rw, Graph root);

}  // namespace onnxtrim
