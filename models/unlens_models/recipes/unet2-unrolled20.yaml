description: UNet2, then unrolled ADMM.
based_on: unrolled20
network:
  pre: {kind: unet2}
