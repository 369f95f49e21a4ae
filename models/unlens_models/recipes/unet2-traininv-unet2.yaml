description: Correlation with a learned PSF, between two UNet2.
based_on: unet2-unrolled20-unet2
network:
  inversion: {kind: traininv}
