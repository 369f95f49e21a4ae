description: The modular paper's best, unrolled ADMM between two UNet2.
based_on: unrolled20
network:
  pre: {kind: unet2}
  post: {kind: unet2}
