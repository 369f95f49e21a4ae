description: Unrolled ADMM, then DRUNet.
based_on: unrolled20
network:
  post: {kind: drunet}
