description: A Tikhonov filter that learns its regularization, then the small UNet.
based_on: wiener-small
network:
  inversion: {kind: tikhonov}
