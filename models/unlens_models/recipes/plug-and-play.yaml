description: ADMM with a trained DRUNet as its prior. Name the weights; nothing is trained.
based_on: admm100
network:
  inversion:
    steps: 20
    denoiser: {kind: drunet}
