#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <future>
#include <latch>

#include "base/output_file.h"
#include "onnxtrim/simplify.h"

namespace onnxtrim {
namespace {

// Between them they use folding, symbolic sizes, subgraphs, and ONNX's own inference with and without a function body.
constexpr std::array kGraphs = {
    "g (float[2] x) => (float[2] y) <float[2] a = {1, 2}> { b = Mul(a, a)  c = Identity(x)  y = Add(c, b) }",
    "g (float[N, 3] x) => (float[N, 3] y) { s = Shape(x)  r = Reshape(x, s)  y = Relu(r) }",
    "g (float[N, 3, 3] x) => (float[N] y) { i = Identity(x)  d = Det(i)  y = ai.onnx.ml.Binarizer(d) }",
    "g (float[N, 2, 3, 3] x) => (float[N, 2, 3, 3] y) { i = Identity(x)  y = MeanVarianceNormalization(i) }",
    R"(g (float[2] x) => (float[2] y) <bool c = {1}> {
         y = If<then_branch = t () => (float[2] a) { a = Neg(x) }, else_branch = e () => (float[2] b) { b = Abs(x) }>(c)
       })",
};

TEST(Threads, SimplifyModelsAtOnce) {
  std::vector<std::filesystem::path> paths;
  for (const char* graph : kGraphs) {
    paths.push_back(temporary_beside(std::filesystem::temp_directory_path() / "model") += ".onnxtxt");
    std::ofstream(paths.back()) << R"(<ir_version: 10, opset_import: ["" : 18, "ai.onnx.ml" : 3]>)" << graph;
  }
  const auto simplify_all = [&](size_t first) {
    std::vector<std::string> results(paths.size());
    for (size_t step = 0; step < paths.size(); ++step) {
      const size_t index = (first + step) % paths.size();
      const Simplified simplified = simplify_to_bytes(paths[index]);
      EXPECT_FALSE(simplified.report.rules_fired.empty()) << kGraphs[index];
      results[index] = simplified.bytes;
    }
    return results;
  };

  constexpr size_t kThreads = 8;
  std::latch start(kThreads);
  std::vector<std::future<std::vector<std::string>>> threads;
  for (size_t thread = 0; thread < kThreads; ++thread) {
    threads.push_back(std::async(std::launch::async, [&, thread] {
      start.arrive_and_wait();
      return simplify_all(thread);
    }));
  }
  for (const auto& thread : threads) thread.wait();
  const std::vector<std::string> alone = simplify_all(0);
  for (auto& thread : threads) EXPECT_EQ(thread.get(), alone);
  for (const auto& path : paths) std::filesystem::remove(path);
}

}  // namespace
}  // namespace onnxtrim
