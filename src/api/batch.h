#pragma once

#include <filesystem>
#include <memory>

#include "onnxtrim/simplify.h"

namespace onnxtrim {

class DataFileMemo;

// simplify_to_file() for one of several models. Unless it is null, `memo` keeps what the runs learn of their folders.
Report simplify_in_batch(const ModelInput& input, const std::filesystem::path& output,
                         const std::shared_ptr<DataFileMemo>& memo, const Options& options, const CheckOptions& check,
                         const ReportOptions& wanted);

}  // namespace onnxtrim
