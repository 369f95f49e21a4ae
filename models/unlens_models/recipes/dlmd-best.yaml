description: Four passes that each check the picture against the capture, for stills and as a teacher.
network:
  check_modes: 6
  passes:
    - &unet {widths: [32, 64, 96, 96], down: [1, 1, 1, 1], up: [1, 1, 1]}
    - *unet
    - *unet
    - *unet
training:
  minutes: 30
