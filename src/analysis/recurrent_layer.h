#pragma once

#include "ir/model.h"

namespace onnxtrim {

// The inputs of an LSTM. A GRU and an RNN have the first six.
enum RecurrentSlot : uint8_t { kX, kW, kR, kBias, kSequenceLens, kInitialH, kInitialC, kPeepholes };

// Whether it is one of the views with which exporters join a recurrent layer's directions: a Squeeze, or a Transpose
// and a Reshape. pnnx knows the layer only together with them, so they merge with no others.
bool ends_recurrent_layer(Node view);

}  // namespace onnxtrim
