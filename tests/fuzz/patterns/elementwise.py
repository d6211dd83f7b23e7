"""Arithmetic, logic, clamps and casts."""

import numpy as np

from tests.fuzz import layout, sizes
from tests.fuzz.builder import ANY_TYPE, FLOATS, INTEGERS, NUMBERS, Value

SMOOTH = (
    "Relu Tanh Sigmoid Neg Abs Erf Sin Cos Softplus Softsign Elu Selu LeakyRelu HardSigmoid HardSwish Atan Identity"
)


def unary(g):
    return g.node(g.pick(*SMOOTH.split()), g.tensor())


def unary_with_a_domain(g):
    x = g.tensor()
    if g.chance(0.25):
        return g.Exp(g.Tanh(x))
    return g.node(g.pick("Sqrt", "Log", "Reciprocal"), g.Add(g.Abs(x), g.pick(0.5, 1)))


def binary(g):
    x = g.tensor(NUMBERS)
    return g.either_order(g.pick("Add", "Sub", "Mul", "Add", "Mul", "Min", "Max"), x, g.pick(g.partner, g.operand)(x))


def variadic(g):
    x = g.tensor()
    return g.node(g.pick("Sum", "Mean", "Min", "Max"), x, *(g.other(x.shape, x.dtype) for _ in range(g.pick(0, 1, 2))))


def integer_division(g):
    x = g.tensor(INTEGERS)
    c = g.operand(x)
    if g.chance(0.4):
        return g.Mod(x, c, fmod=g.pick(None, 1))
    first, second = g.shuffled(["Div", g.pick("Mul", "Div", "Add")])
    return g.node(second, g.node(first, x, c), g.pick(c, g.operand(x)))


def neutral_operand(g):
    x = g.tensor(NUMBERS)
    op, unit = g.pick(("Add", 0), ("Sub", 0), ("Mul", 1), ("Div", 1), ("Pow", 1), ("Mul", 0), ("Mul", -1), ("Pow", 2))
    shape = g.broadcast_shape(x.shape, static=g.chance(0.7))
    if g.chance(0.3) or not all(type(d) is int for d in shape):
        g.needs(unit >= 0 or x.dtype[0] != "u")
        c = sizes.filled(g, shape, unit, x.dtype)
    else:
        data = np.full(shape, unit)
        data.flat[-1:] = g.near(unit, 2)
        c = g.constant(data, x.dtype)
    return g.node(op, x, c) if op in ("Div", "Pow") else g.either_order(op, x, c)


def tiny_epsilon(g):
    x = g.tensor(("float32", "float64"), exact=True)
    return g.Log(g.Add(g.Relu(x), g.pick(1e-9, 1e-12, 1e-6)))


def operand_twice(g):
    x = g.tensor(NUMBERS)
    return g.node(g.pick("Sub", "Add", "Mul", "Min", "Max", "Equal", "Less"), x, x)


def constant_chain(g):
    x = g.tensor(NUMBERS if g.chance(0.2) else FLOATS)
    for op in (
        ["Mul", "Mul"] if g.chance(0.3) else [g.pick("Add", "Sub", "Mul", "Div", "Neg") for _ in range(g.pick(2, 3, 4))]
    ):
        x = g.Neg(x) if op == "Neg" else g.Div(x, g.operand(x)) if op == "Div" else g.either_order(op, x, g.operand(x))
    return x


def constants_whose_product_leaves_the_range(g):
    x = g.tensor(("float32",), exact=True)
    first, twice, last = g.pick((1e-30, 1e25, 1e-20), (1e30, 1e-25, 1e20))
    inner = len(g.scope.visible)
    y = g.Mul(g.Abs(g.Mul(g.Mul(g.Abs(g.Mul(x, first)), twice), twice)), last)
    g.hide(*(v for v in g.scope.visible[inner:] if v is not y))
    return y


def rounding_trick(g):
    x = g.tensor(("float32",), exact=True)
    shifted = g.Add(x, 12582912.0)
    g.hide(shifted)
    return g.Sub(shifted, 12582912.0)


def reciprocal_times(g):
    x = g.tensor(NUMBERS)
    a = g.Add(g.Abs(x), 1)
    inverse = g.Reciprocal(a) if x.is_float and g.chance(0.4) else g.Div(g.constant(g.near(1, 2), x.dtype), a)
    return g.either_order("Mul", inverse, g.partner(x))


def function_twice(g):
    op = g.pick("Relu", "Ceil", "Floor", "Round", "Sign", "Abs", "Neg", "Identity")
    x = g.tensor(NUMBERS, exact=True)
    return g.node(g.near(op, "Abs", "Relu", "Neg", "Floor"), g.node(op, x))


def clamps(g):
    x = g.tensor(NUMBERS if g.chance(0.2) else FLOATS)
    for _ in range(g.pick(1, 2, 2, 3)):
        low, high = sorted(g.pick(-2, -1, 0, 0, 1, 2, 3, 6) for _ in range(2))
        op = g.pick("Clip", "Clip", "Relu", "Min", "Max")
        if op == "Clip":
            x = layout.clip(g, x, g.pick(low, low, None), g.pick(high, high, None))
        elif op == "Relu":
            x = g.Relu(x)
        else:
            x = g.either_order(op, x, g.operand(x) if g.chance(0.25) else low if op == "Max" else high)
    return x


def _mask(g, x):
    style = g.rng.random()
    if style < 0.2:
        return g.constant(np.full(g.broadcast_shape(x.shape, static=True), g.chance(0.5)), "bool")
    if style < 0.6 and not x.rough and x.dtype != "bool":
        return g.node(g.pick(*sizes.COMPARISONS), x, g.partner(x, exact=True))
    return g.partner(x, "bool")


def where(g):
    x = g.tensor(ANY_TYPE)
    mask = _mask(g, x)
    for _ in range(g.pick(0, 1, 1, 2)):
        mask = g.Not(mask)
    return g.Where(mask, *g.shuffled([x, x if g.chance(0.1) else g.partner(x)]))


def logic(g):
    x = g.tensor(ANY_TYPE)
    mask = _mask(g, x)
    for _ in range(g.pick(1, 2)):
        mask = g.Not(mask) if g.chance(0.3) else g.either_order(g.pick("And", "Or", "Xor"), mask, _mask(g, mask))
    return mask


def nan_test(g):
    x = g.tensor(exact=True)
    return g.Where(g.node(g.pick("IsNaN", "IsInf"), x), g.constant(0, x.dtype), x)


def dropout(g):
    x = g.tensor()
    results = [(x.shape, x.dtype), (x.shape, "bool")][: 2 if g.opset >= 12 and g.chance(0.4) else 1]
    if g.opset < 12:
        return g.Dropout(x, ratio=g.pick(None, 0.0, 0.5), results=results)[0]
    ratio, training = g.pick((None, None), (0.5, None), (0.5, False), (0, True))
    operands = [None if v is None else g.constant(v, t) for v, t in ((ratio, "float32"), (training, "bool"))]
    return g.Dropout(x, *operands, results=results)[0]


def twins(g):
    x = g.tensor()
    c = g.operand(x)
    if g.chance(0.4):
        return g.Sub(g.LeakyRelu(x, alpha=g.pick(None, 0.01)), g.LeakyRelu(x, alpha=g.near(0.01, 0.02)))
    op = g.pick("Add", "Mul", "Sub")
    return g.Add(g.Tanh(g.either_order(op, x, c)), g.Tanh(g.either_order(op, x, c)))


def random_twins(g):
    """Two draws from so wide a range never meet, whatever the seed."""
    g.needs(g.opset >= 11)
    x = g.tensor(("float32",), shape=())
    a, b = (g.RandomUniformLike(x, high=1e6, rough=False) for _ in range(2))
    same = g.Equal(a, b)
    g.hide(a, b)
    return same


def casts(g):
    x = g.tensor(ANY_TYPE, exact=g.chance(0.7))
    start = x.dtype
    if start in ("int32", "int64") and g.chance(0.3):
        x = g.Mul(x, 100)  # Beyond the 8-bit types.
    for dtype in g.pick(
        [start], [g.pick(*ANY_TYPE)], [g.pick(*ANY_TYPE), start], [g.pick(*ANY_TYPE), g.pick(*ANY_TYPE)]
    ):
        x = layout.cast(g, x, dtype)
    return x


def cast_like(g):
    g.needs(g.opset >= 15)
    like = g.tensor(("float32", "float64", "int64"))
    x = g.tensor(("float32", "int32", "int64"), exact=True)
    return g.CastLike(x, like, dtype=like.dtype, rough=False)


def cast_of_a_filled_tensor(g):
    x = g.tensor(ANY_TYPE)
    fill, dtype = g.pick((1.5, "float32"), (0, "float32"), (300, "int64"), (-1, "int32"), (True, "bool"))
    return layout.cast(g, sizes.filled(g, x.shape, fill, dtype), g.pick(*ANY_TYPE))


def integers_through_float(g):
    x = g.tensor(("int64", "int32"))
    y = g.node(g.pick("Add", "Mul", "Sub"), layout.cast(g, x, "float32"), g.near(2, 0.5), rough=False)
    return layout.cast(g, y, x.dtype)


def label_encoders(g):
    x = g.tensor(("int64",))
    for _ in range(2):
        table = {"keys_int64s": g.rng.sample(range(-2, 4), 3), "values_int64s": g.rng.choices(range(-2, 4), k=3)}
        y = Value(g.fresh_name(), x.dtype, x.shape)
        g.emit("LabelEncoder", [x], [y], table | {"default_int64": g.pick(-1, 0, 9)}, domain="ai.onnx.ml")
        x = y
    return x
