"""The runtime's stable functions as SymPy nodes, each with a derivative that is as accurate as its value."""

from sympy import Dummy, Expr, Function, S, exp, log, loggamma, pi, sqrt

from derive.codegen.nodes import RuntimeFunction
from derive.runtime import totals
from derive.runtime.special import elementary, functions


class log1p(Function):
    """log(1 + u). Unlike SymPy's, it is never rewritten."""

    is_real = True

    def fdiff(self, argindex: int = 1) -> Expr:
        return 1 / (1 + self.args[0])


class expm1(Function):
    """eᶻ − 1."""

    is_real = True

    def fdiff(self, argindex: int = 1) -> Expr:
        return exp(self.args[0])


class WherePositive(RuntimeFunction):
    """A choice whose test may hold a `Piecewise`, which SymPy would unfold in the condition of another."""

    implementation = staticmethod(elementary.where_positive)

    def _eval_derivative(self, name: Expr) -> Expr:
        return self.func(self.args[0], *(branch.diff(name) for branch in self.args[1:]))


class BlockLeast(RuntimeFunction):
    implementation = staticmethod(totals.block_least)


class BlockGreatest(RuntimeFunction):
    implementation = staticmethod(totals.block_greatest)


class LogRatio(RuntimeFunction):
    implementation = staticmethod(elementary.log_ratio)

    def fdiff(self, argindex: int = 1) -> Expr:
        return (1 if argindex == 1 else -1) / self.args[argindex - 1]


class PlusRoot(RuntimeFunction):
    implementation = staticmethod(elementary.plus_root)

    def fdiff(self, argindex: int = 1) -> Expr:
        return (self if argindex == 1 else S.Half) / (self - self.args[0])


class Softplus(RuntimeFunction):
    implementation = staticmethod(elementary.softplus)

    def fdiff(self, argindex: int = 1) -> Expr:
        return Expit(self.args[0])


class LogAddExp(RuntimeFunction):
    implementation = staticmethod(elementary.log_add_exp)

    def fdiff(self, argindex: int = 1) -> Expr:
        return Expit(self.args[argindex - 1] - self.args[2 - argindex])


class Expit(RuntimeFunction):
    implementation = staticmethod(elementary.expit)

    def fdiff(self, argindex: int = 1) -> Expr:
        return self * Expit(-self.args[0])


class Log1mExp(RuntimeFunction):
    implementation = staticmethod(elementary.log1mexp)

    def fdiff(self, argindex: int = 1) -> Expr:
        return -Odds(self.args[0])


class Odds(RuntimeFunction):
    implementation = staticmethod(elementary.odds)

    def fdiff(self, argindex: int = 1) -> Expr:
        return self * (1 + self)


class LogPhi(RuntimeFunction):
    implementation = staticmethod(functions.log_phi)

    def fdiff(self, argindex: int = 1) -> Expr:
        return Mills(self.args[0])


class Mills(RuntimeFunction):
    implementation = staticmethod(functions.mills)

    def fdiff(self, argindex: int = 1) -> Expr:
        return -self * (self.args[0] + self)


class Ordered(RuntimeFunction):
    """`f(z, order)`: the runtime function computes its own derivatives."""

    def fdiff(self, argindex: int = 1) -> Expr:
        return self.func(self.args[0], self.args[1] + 1)


class Log1pOver(Ordered):
    implementation = staticmethod(elementary.log1p_over)


class Stirling(Ordered):
    implementation = staticmethod(functions.stirling)


class LogI0e(Ordered):
    implementation = staticmethod(functions.log_i0e)


class LogTail(RuntimeFunction):
    """`f(*shapes, z, *orders)`: the log of a tail that ends at z, differentiated `orders` times in its shapes."""

    @classmethod
    def derivative(cls, *arguments: Expr) -> Expr:
        """The derivative in z. It has log(z/1) for log z, or SymPy would turn e^(5000·log z) into z⁵⁰⁰⁰."""
        raise NotImplementedError

    def fdiff(self, argindex: int = 1) -> Expr:
        count = len(self.args) // 2
        arguments, orders = self.args[: count + 1], list(self.args[count + 1 :])
        if argindex <= count:
            orders[argindex - 1] += 1
            return self.func(*arguments, *orders)
        names = [Dummy(real=True) for _ in arguments]
        derivative = self.derivative(*names)
        for name, order in zip(names, orders, strict=False):
            derivative = derivative.diff(name, order)
        return derivative.xreplace(dict(zip(names, arguments, strict=True)))


class LogLowerGamma(LogTail):
    implementation = staticmethod(functions.log_lower_gamma)
    direction = S.One

    @classmethod
    def derivative(cls, *arguments: Expr) -> Expr:
        a, z = arguments
        return cls.direction * exp(a * LogRatio(z, 1) - z - loggamma(a) - cls(a, z, 0)) / z


class LogUpperGamma(LogLowerGamma):
    implementation = staticmethod(functions.log_upper_gamma)
    direction = S.NegativeOne


class LogLowerBeta(LogTail):
    implementation = staticmethod(functions.log_lower_beta)
    direction = S.One

    @classmethod
    def derivative(cls, *arguments: Expr) -> Expr:
        a, b, z = arguments
        kernel = (a - 1) * LogRatio(z, 1) + (b - 1) * log1p(-z)
        return cls.direction * exp(kernel + loggamma(a + b) - loggamma(a) - loggamma(b) - cls(a, b, z, 0, 0))


class LogUpperBeta(LogLowerBeta):
    implementation = staticmethod(functions.log_upper_beta)
    direction = S.NegativeOne


class LogEvenBeta(LogTail):
    implementation = staticmethod(functions.log_even_beta)

    @classmethod
    def derivative(cls, *arguments: Expr) -> Expr:
        a, z = arguments
        gammas = a * log1p(1 / (2 * a)) - S.Half + Stirling(a + S.Half, 0) - Stirling(a, 0)
        return 2 * sqrt(a / pi) * exp((a - 1) * (log(2 * z) + log1p(1 - 2 * z)) + gammas - cls(a, z, 0))


class LogZeta(LogTail):
    implementation = staticmethod(functions.log_zeta)

    @classmethod
    def derivative(cls, *arguments: Expr) -> Expr:
        s, q = arguments
        return -s * exp(cls(s + 1, q, 0) - cls(s, q, 0))
