#pragma once

#include "symbolic/dim.h"

namespace onnxtrim {

// Whether the dim is positive wherever the dims of the model's inputs are, as `past + seq` is and `seq - 1` is not.
// False means "not proved".
bool positive_if_inputs_are(Dim dim);

}  // namespace onnxtrim
