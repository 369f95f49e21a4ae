description: Unrolled ADMM, then UNet2.
based_on: unrolled20
network:
  post: {kind: unet2}
