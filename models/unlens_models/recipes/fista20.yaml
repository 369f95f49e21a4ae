description: Twenty steps of FISTA whose sizes and momenta are learned.
based_on: unrolled20
network:
  inversion: {kind: fista, steps: 20}
