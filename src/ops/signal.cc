#include "ops/signal.h"

#include "ops/contents.h"

namespace onnxtrim {

// [batch, samples, ...] -> [batch, frames, bins, 2]
void infer_stft(Inference& in) {
  const Dim step = single_element(in.node.input(1));
  const Dim frame = in.node.input(3) ? single_element(in.node.input(3)) : in.dim(2, 0);
  const Dim bins = in.node.int_attribute("onesided", 1) != 0 ? floor_div(frame, 2) + 1 : frame;
  in.require_at_least(in.dim(0, 1), frame);
  const Dim frames = floor_div(in.dim(0, 1) - frame, step) + 1;
  in.set(Shape{in.dim(0, 0), provably_positive(step) ? frames : Dim::unknown(), bins, 2});
}

}  // namespace onnxtrim
