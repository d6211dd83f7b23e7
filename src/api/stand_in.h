#pragma once

#include <filesystem>
#include <functional>

#include "onnxtrim/simplify.h"

namespace onnxtrim {

// Writes a version of the input to this path, with any data file beside it.
using MakeStandIn = std::function<void(const std::filesystem::path&)>;

// simplify_to_file() for a model that another tool changes first. The report and the check start from that stand-in,
// while the result has the layout of `input` and spares its files.
Report simplify_stand_in(const std::filesystem::path& input, const MakeStandIn& make,
                         const std::filesystem::path& output, const Options& options, const CheckOptions& check,
                         const ReportOptions& wanted);

}  // namespace onnxtrim
