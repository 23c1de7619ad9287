# From a clone: micromamba create -f environment.yml (or conda env create -f environment.yml)
name: subagent-lab
channels:
  - conda-forge
dependencies:
  - python>=3.11,<3.16
  - pip
  - pip:
      - .
