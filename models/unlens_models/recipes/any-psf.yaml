description: The wiener method and a UNet, trained across simulated masks, for any camera's PSF.
network:
  kind: any-psf
  unet: {widths: [32, 48, 64, 96], down: [0, 1, 1, 2], up: [1, 1, 1]}
training:
  minutes: 18
