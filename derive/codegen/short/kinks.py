"""Newton's method for an objective with kinks. They are rounded off, and the peak is followed as they sharpen."""

from collections.abc import Sequence

from sympy import Abs, Add, And, Basic, Expr, Or, S

from derive.codegen.nodes import Where
from derive.codegen.program import Let
from derive.codegen.short.coordinates import Coordinate
from derive.codegen.short.newton import Newton
from derive.codegen.short.nodes import summed
from derive.codegen.short.program import BLUR, Comment, If
from derive.codegen.short.writer import Writer

NARROWING = 0.3  # of the blur, at each stage
FINAL_BLUR, LEAST_BLUR = 1e-11, 1e-60  # as a share of the coordinates, and where those are all 0
FINAL_BIAS = 1e-8  # in nats: what the blur may cost in the end
SETTLED = 0.01  # of that cost: a stage ends once a step gains less
AT_KINK = 100  # blurs: a coordinate that is nearer to 0 is held there by a kink


class NarrowingNewton(Newton):
    MOST_STEPS = 2000
    OVERSHOOT = 0.01  # past a kink the slope changes at once, so even a slight fall may have lost the whole gain

    def __init__(self, writer: Writer, coordinates: Sequence[Coordinate], size: Expr, noise: int) -> None:
        super().__init__(writer, coordinates, size, noise)
        self.free = [each for each in coordinates if not each.gaps]
        writer.add(Let(BLUR, S.One))

    def stop(self, is_peak: Basic, length: Expr) -> None:
        writer = self.writer
        bias = writer.define("bias", BLUR**2 * Abs(self.trace))
        extent = Add(*(summed(Abs(each.value) / each.scale, *each.axes) for each in self.free)) if self.free else 1
        is_sharp = And(FINAL_BLUR * extent + LEAST_BLUR > BLUR, bias < FINAL_BIAS)
        with writer.block() as settled:
            self.stop_if(is_sharp, is_peak, self.is_firm)
            writer.add(Let(BLUR, NARROWING * BLUR), *(Let(name, S.Zero) for name in (*self.steps, self.gain)))
        writer.add(Comment("Once the steps are slight beside the blur of the kinks, sharpen those."))
        slope = Add(
            *(summed(Abs(score), *each.axes) for each, score in zip(self.coordinates, self.scores, strict=True))
        )
        writer.add(If(Or(self.gain <= SETTLED * bias, slope < self.negligible), tuple(settled)))

    def settle(self) -> None:
        super().settle()
        for each in self.free:
            self.writer.add(Let(each.value, Where(Abs(each.value) < AT_KINK * BLUR * each.scale, 0, each.value)))
