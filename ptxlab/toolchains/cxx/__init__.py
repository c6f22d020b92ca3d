"""What C++ and CUDA sources need on every compiler: headers, and a reading of their text."""
