#pragma once

#include <cstdint>
#include <string_view>

namespace onnxtrim {

// The newest default-domain opset whose operators we know.
constexpr int kNewestOpset = 29;

enum OpTrait : uint8_t {
  kPointwise = 1U << 0U,   // Maps each element of input 0 on its own; other inputs are scalars.
  kBroadcasts = 1U << 1U,  // Combines the elements of all inputs, broadcast against each other.
  kCommutes = 1U << 2U,    // The order of two inputs does not matter.
  kReshapes = 1U << 3U,    // Gives input 0 other dims.
  kReduces = 1U << 4U,     // The Reduce family.
  kRandom = 1U << 5U,      // Two runs may differ.
  kQuantizes = 1U << 6U,   // Runtimes read the model's quantization from it.
};

// The operators that we have knowledge of, each with the first opset in which it means what we assume.
// Sorted by name.
#define ONNXTRIM_OPS(X)                      \
  X(Abs, 6, kPointwise)                      \
  X(Acos, 7, kPointwise)                     \
  X(Acosh, 9, kPointwise)                    \
  X(Add, 7, kBroadcasts | kCommutes)         \
  X(And, 7, kBroadcasts | kCommutes)         \
  X(ArgMax, 1, 0)                            \
  X(ArgMin, 1, 0)                            \
  X(Asin, 7, kPointwise)                     \
  X(Asinh, 9, kPointwise)                    \
  X(Atan, 7, kPointwise)                     \
  X(Atanh, 9, kPointwise)                    \
  X(Attention, 23, 0)                        \
  X(AveragePool, 7, 0)                       \
  X(BatchNormalization, 7, 0)                \
  X(Bernoulli, 15, kRandom)                  \
  X(BitShift, 11, kBroadcasts)               \
  X(BitwiseAnd, 18, kBroadcasts | kCommutes) \
  X(BitwiseNot, 18, kPointwise)              \
  X(BitwiseOr, 18, kBroadcasts | kCommutes)  \
  X(BitwiseXor, 18, kBroadcasts | kCommutes) \
  X(Cast, 6, kPointwise)                     \
  X(CastLike, 15, 0)                         \
  X(Ceil, 6, kPointwise)                     \
  X(Celu, 12, kPointwise)                    \
  X(Clip, 6, kPointwise)                     \
  X(Compress, 9, 0)                          \
  X(Concat, 4, 0)                            \
  X(ConcatFromSequence, 11, 0)               \
  X(Constant, 1, 0)                          \
  X(ConstantOfShape, 9, 0)                   \
  X(Conv, 1, 0)                              \
  X(ConvInteger, 10, 0)                      \
  X(ConvTranspose, 1, 0)                     \
  X(Cos, 7, kPointwise)                      \
  X(Cosh, 9, kPointwise)                     \
  X(CumSum, 11, 0)                           \
  X(DepthToSpace, 1, 0)                      \
  X(DequantizeLinear, 10, kQuantizes)        \
  X(DequantizePacked, 29, kQuantizes)        \
  X(Div, 7, kBroadcasts)                     \
  X(Dropout, 1, 0)                           \
  X(DynamicQuantizeLinear, 11, kQuantizes)   \
  X(Einsum, 12, 0)                           \
  X(Elu, 6, kPointwise)                      \
  X(Equal, 7, kBroadcasts | kCommutes)       \
  X(Erf, 9, kPointwise)                      \
  X(Exp, 6, kPointwise)                      \
  X(Expand, 8, 0)                            \
  X(EyeLike, 9, 0)                           \
  X(Flatten, 1, kReshapes)                   \
  X(Floor, 6, kPointwise)                    \
  X(GRU, 7, 0)                               \
  X(Gather, 1, 0)                            \
  X(GatherElements, 11, 0)                   \
  X(GatherND, 11, 0)                         \
  X(Gelu, 20, kPointwise)                    \
  X(Gemm, 7, 0)                              \
  X(GlobalAveragePool, 1, 0)                 \
  X(GlobalLpPool, 2, 0)                      \
  X(GlobalMaxPool, 1, 0)                     \
  X(Greater, 7, kBroadcasts)                 \
  X(GreaterOrEqual, 12, kBroadcasts)         \
  X(GridSample, 16, 0)                       \
  X(GroupNormalization, 21, 0)               \
  X(HardSigmoid, 6, kPointwise)              \
  X(HardSwish, 14, kPointwise)               \
  X(Hardmax, 1, 0)                           \
  X(Identity, 1, 0)                          \
  X(If, 1, 0)                                \
  X(InstanceNormalization, 6, 0)             \
  X(IsInf, 10, kPointwise)                   \
  X(IsNaN, 9, kPointwise)                    \
  X(LRN, 1, 0)                               \
  X(LSTM, 7, 0)                              \
  X(LayerNormalization, 17, 0)               \
  X(LeakyRelu, 6, kPointwise)                \
  X(Less, 7, kBroadcasts)                    \
  X(LessOrEqual, 12, kBroadcasts)            \
  X(Log, 6, kPointwise)                      \
  X(LogSoftmax, 1, 0)                        \
  X(Loop, 1, 0)                              \
  X(LpNormalization, 1, 0)                   \
  X(LpPool, 2, 0)                            \
  X(MatMul, 1, 0)                            \
  X(MatMulInteger, 10, 0)                    \
  X(Max, 6, kBroadcasts)                     \
  X(MaxPool, 1, 0)                           \
  X(Mean, 6, kBroadcasts)                    \
  X(Min, 6, kBroadcasts)                     \
  X(Mish, 18, kPointwise)                    \
  X(Mod, 10, kBroadcasts)                    \
  X(Mul, 7, kBroadcasts | kCommutes)         \
  X(Multinomial, 7, kRandom)                 \
  X(Neg, 6, kPointwise)                      \
  X(NonMaxSuppression, 10, 0)                \
  X(NonZero, 9, 0)                           \
  X(Not, 1, kPointwise)                      \
  X(OneHot, 9, 0)                            \
  X(Optional, 15, 0)                         \
  X(OptionalGetElement, 15, 0)               \
  X(OptionalHasElement, 15, 0)               \
  X(Or, 7, kBroadcasts | kCommutes)          \
  X(PRelu, 7, 0)                             \
  X(Pad, 2, 0)                               \
  X(Pow, 7, kBroadcasts)                     \
  X(QLinearConv, 10, 0)                      \
  X(QLinearMatMul, 10, 0)                    \
  X(QuantizeLinear, 10, kQuantizes)          \
  X(RMSNormalization, 23, 0)                 \
  X(RNN, 7, 0)                               \
  X(RandomNormal, 1, kRandom)                \
  X(RandomNormalLike, 1, kRandom)            \
  X(RandomUniform, 1, kRandom)               \
  X(RandomUniformLike, 1, kRandom)           \
  X(Range, 11, 0)                            \
  X(Reciprocal, 6, kPointwise)               \
  X(ReduceL1, 1, kReduces)                   \
  X(ReduceL2, 1, kReduces)                   \
  X(ReduceLogSum, 1, kReduces)               \
  X(ReduceLogSumExp, 1, kReduces)            \
  X(ReduceMax, 1, kReduces)                  \
  X(ReduceMean, 1, kReduces)                 \
  X(ReduceMin, 1, kReduces)                  \
  X(ReduceProd, 1, kReduces)                 \
  X(ReduceSum, 1, kReduces)                  \
  X(ReduceSumSquare, 1, kReduces)            \
  X(Relu, 6, kPointwise)                     \
  X(Reshape, 5, kReshapes)                   \
  X(Resize, 10, 0)                           \
  X(RoiAlign, 10, 0)                         \
  X(RotaryEmbedding, 23, 0)                  \
  X(Round, 11, kPointwise)                   \
  X(Scan, 9, 0)                              \
  X(Scatter, 9, 0)                           \
  X(ScatterElements, 11, 0)                  \
  X(ScatterND, 11, 0)                        \
  X(Selu, 6, kPointwise)                     \
  X(SequenceAt, 11, 0)                       \
  X(SequenceConstruct, 11, 0)                \
  X(SequenceEmpty, 11, 0)                    \
  X(SequenceErase, 11, 0)                    \
  X(SequenceInsert, 11, 0)                   \
  X(SequenceLength, 11, 0)                   \
  X(Shape, 1, 0)                             \
  X(Shrink, 9, kPointwise)                   \
  X(Sigmoid, 6, kPointwise)                  \
  X(Sign, 9, kPointwise)                     \
  X(Sin, 7, kPointwise)                      \
  X(Sinh, 9, kPointwise)                     \
  X(Size, 1, 0)                              \
  X(Slice, 1, 0)                             \
  X(Softmax, 1, 0)                           \
  X(Softplus, 1, kPointwise)                 \
  X(Softsign, 1, kPointwise)                 \
  X(SpaceToDepth, 1, 0)                      \
  X(Split, 2, 0)                             \
  X(SplitToSequence, 11, 0)                  \
  X(Sqrt, 6, kPointwise)                     \
  X(Squeeze, 1, kReshapes)                   \
  X(Sub, 7, kBroadcasts)                     \
  X(Sum, 6, kBroadcasts)                     \
  X(Swish, 24, kPointwise)                   \
  X(Tan, 7, kPointwise)                      \
  X(Tanh, 6, kPointwise)                     \
  X(ThresholdedRelu, 10, kPointwise)         \
  X(Tile, 6, 0)                              \
  X(TopK, 1, 0)                              \
  X(Transpose, 1, 0)                         \
  X(Trilu, 14, 0)                            \
  X(Unsqueeze, 1, kReshapes)                 \
  X(Upsample, 7, 0)                          \
  X(Where, 9, kBroadcasts)                   \
  X(Xor, 7, kBroadcasts | kCommutes)

enum class Op : uint8_t {
  Unknown,   // A plugin, a function call, or a node that we must not interpret.
  Rare,      // Standard, but we know only its schema.
  Boundary,  // Not an operator: it reads the values that a graph shows to the outside.
#define ONNXTRIM_ENUMERATOR(name, since, traits) name,
  ONNXTRIM_OPS(ONNXTRIM_ENUMERATOR)
#undef ONNXTRIM_ENUMERATOR
};

constexpr int kOpCount = static_cast<int>(Op::Xor) + 1;

// The default-domain operator of this name, or Op::Unknown when we do not know it at this opset.
Op find_op(std::string_view op_type, int opset);
std::string_view name_of(Op op);
int first_opset(Op op);
// Whether it has any of these traits.
bool has_trait(Op op, unsigned traits);

}  // namespace onnxtrim
