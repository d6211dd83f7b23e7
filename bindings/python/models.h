#pragma once

#include <nanobind/nanobind.h>

#include <filesystem>
#include <optional>

#include "api/parts.h"

// How models cross between the core and _parts.py.
namespace onnxtrim {

// Takes a _parts.Source. It empties the list of weights, so that each is freed when the core is done with it.
ModelInput read_input(nanobind::handle model, const std::optional<std::filesystem::path>& data_folder);

// The ModelProto.
nanobind::object assemble(ModelParts parts);

}  // namespace onnxtrim
