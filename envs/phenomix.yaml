# phenomix without uv or a system compiler. From the top of a checkout:
#
#     conda env create -f envs/phenomix.yaml && conda activate phenomix && pip install .
#
# pip compiles the kernel and adds the libraries, which pyproject.toml lists.
name: phenomix
channels:
  - conda-forge
dependencies:
  - python>=3.11
  - cxx-compiler
  - pip
