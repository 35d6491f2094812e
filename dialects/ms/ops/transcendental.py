"""The rarer functions of C's math library."""

import numpy as np
from xdsl.irdl import irdl_op_definition

from ..core.types import Array
from .elementwise import UnaryOp


@irdl_op_definition
class Expm1Op(UnaryOp):
    """exp(x) - 1, accurate near zero."""

    name = "ms.expm1"

    @staticmethod
    def compute(x: Array) -> Array:
        return np.expm1(x)


@irdl_op_definition
class Log1pOp(UnaryOp):
    """log(1 + x), accurate near zero."""

    name = "ms.log1p"

    @staticmethod
    def compute(x: Array) -> Array:
        return np.log1p(x)


@irdl_op_definition
class TanOp(UnaryOp):
    """The tangent."""

    name = "ms.tan"

    @staticmethod
    def compute(x: Array) -> Array:
        return np.tan(x)


@irdl_op_definition
class AsinOp(UnaryOp):
    """The inverse sine."""

    name = "ms.asin"

    @staticmethod
    def compute(x: Array) -> Array:
        return np.arcsin(x)


@irdl_op_definition
class AcosOp(UnaryOp):
    """The inverse cosine."""

    name = "ms.acos"

    @staticmethod
    def compute(x: Array) -> Array:
        return np.arccos(x)


@irdl_op_definition
class AtanOp(UnaryOp):
    """The inverse tangent."""

    name = "ms.atan"

    @staticmethod
    def compute(x: Array) -> Array:
        return np.arctan(x)


@irdl_op_definition
class SinhOp(UnaryOp):
    """The hyperbolic sine."""

    name = "ms.sinh"

    @staticmethod
    def compute(x: Array) -> Array:
        return np.sinh(x)


@irdl_op_definition
class CoshOp(UnaryOp):
    """The hyperbolic cosine."""

    name = "ms.cosh"

    @staticmethod
    def compute(x: Array) -> Array:
        return np.cosh(x)


@irdl_op_definition
class AsinhOp(UnaryOp):
    """The inverse hyperbolic sine."""

    name = "ms.asinh"

    @staticmethod
    def compute(x: Array) -> Array:
        return np.arcsinh(x)


@irdl_op_definition
class AcoshOp(UnaryOp):
    """The inverse hyperbolic cosine."""

    name = "ms.acosh"

    @staticmethod
    def compute(x: Array) -> Array:
        return np.arccosh(x)


@irdl_op_definition
class AtanhOp(UnaryOp):
    """The inverse hyperbolic tangent."""

    name = "ms.atanh"

    @staticmethod
    def compute(x: Array) -> Array:
        return np.arctanh(x)
