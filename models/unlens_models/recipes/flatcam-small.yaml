description: Separable Tikhonov inversion for a FlatCam, then the small UNet.
based_on: wiener-small
network:
  inversion: {kind: separable}
