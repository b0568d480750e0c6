"""Each kind of plan, and the generator that writes its module."""

from collections.abc import Callable
from typing import Any

from derive.estimator.chain import write_chain_module
from derive.estimator.script import Script
from derive.solution import Chain, Plan, Solution

GENERATORS: dict[type[Plan], Callable[[Script, Any], None]] = {
    Chain: write_chain_module,
}


def write_script(solution: Solution, standalone: bool = False) -> Script:
    script = Script(solution.problem, standalone)
    GENERATORS[type(solution.plan)](script, solution)
    return script
