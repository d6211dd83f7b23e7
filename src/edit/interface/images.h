#pragma once

#include <string>
#include <vector>

#include "ir/model.h"
#include "onnxtrim/options.h"

namespace onnxtrim {

bool changes_images(const ImageFormat& format);

// Has the model take its images in the options' format. The steps are plain nodes, which the rules then fold into the
// first layer where they can. Returns the inputs whose channels moved to the last axis.
std::vector<Value> change_image_format(Model& model, const Options& options, std::vector<std::string>& notes);

}  // namespace onnxtrim
