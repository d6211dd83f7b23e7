#pragma once

#include <string>
#include <vector>

#include "edit/interface/interface.h"

namespace onnxtrim {

// The heights, widths and lengths that the options make dynamic.
std::vector<DimChange> dynamic_extents_of(const Model& model, const Options& options, std::vector<std::string>& notes);

// As in "height" or "32*h".
std::string declared_name(const DimChange& dynamic);

// Once the inputs declare these dims as dynamic, throws if the model still runs only near its old sizes.
void require_other_sizes(Model& model, const std::vector<DimChange>& dynamic, const Options& options,
                         std::vector<std::string>& notes);

}  // namespace onnxtrim
