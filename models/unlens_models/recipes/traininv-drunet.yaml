description: Correlation with a learned PSF, then DRUNet.
based_on: unrolled20-drunet
network:
  inversion: {kind: traininv}
