"""What the model says of a row or a kernel. docs/model.md defines each figure."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Prediction:
    """Costs compare only within one benchmark and one `calibration`.

    Nine in ten ratios of measured times lay within a factor of `cost_error` of the ratios of costs, on
    benchmarks that the calibration had not seen.
    """

    cost: float
    bottleneck: str
    cost_card: str
    cost_arch: str
    cost_error: float
    calibration: str
