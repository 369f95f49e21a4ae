description: Four passes that each check the picture against the capture, for stills and as a teacher.
network:
  check_modes: 6
  passes:
    - &unet {widths: [16, 32, 64, 96], down: [0, 0, 1, 1], up: [1, 1, 0]}
    - *unet
    - *unet
    - *unet
training:
  minutes: 30
