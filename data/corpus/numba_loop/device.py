import numpy as np

from ptxlab import device_function

SIGNATURE = "uint32(uint32)"


@device_function(SIGNATURE, abi="numba", name="step_status")
@device_function(SIGNATURE, abi="c", name="step_c")
def step(state):
    return np.uint32(state * np.uint32(1664525) + np.uint32(1013904223))
