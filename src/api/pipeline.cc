#include "api/pipeline.h"

namespace onnxtrim {

PipelineLog run_pipeline(Model& /*model*/, const Options& /*options*/) { return {}; }

}  // namespace onnxtrim
