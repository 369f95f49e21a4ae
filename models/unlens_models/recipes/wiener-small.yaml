description: A Wiener filter that learns its PSF, then the small UNet.
network:
  kind: modular
  inversion: {kind: wiener}
  post: {kind: small-unet, widths: [16, 32, 64, 96], down: [1, 1, 1, 2], up: [1, 1, 1]}
  normalize: false
loss: {mse: 1, l1: 0.1}
training: {epochs: 25, batch: 8, learning_rate: 2.0e-3, warmup: 0.02, final_rate: 0}
