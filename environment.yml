name: ptxlab
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pip
  - make
  # `make gcc` unpacks and patches GCC.
  - patch
  - xz
  - clang=22
  - llvm-tools=22
  # Driver 580 takes PTX up to ISA 9.0, which is CUDA 13.0.
  - cuda-version=13.0
  - cuda-nvcc-tools
  - cuda-nvdisasm
  - cuda-nvrtc
  # Numba needs libnvvm and libcudart.
  - cuda-nvvm-impl
  - cuda-cudart
  - libnvjitlink=13.0
  # numba-cuda fails to import under NumPy 2.5.
  - numpy<2.5
  - scipy
  - pandas
  - matplotlib-base
  - rich
  - typer
  - jinja2
  - jupyterlab
  - distributed
