from tests.gpu.support import device, standin

__all__ = ["device", "standin"]
