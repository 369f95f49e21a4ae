# One lensless Pi camera that faces a screen, in a dark room. The picture shown is the target.
# Switch off the screen's automatic brightness, night light and sleep.
#   1. Say below where the camera and the photos are.
#   2. unlens rig calibrate THIS_FILE
#   3. unlens collect THIS_FILE -o DATASET
# Calibration measures whatever says `auto`. Esc on the screen stops a run.
format: unlens.plan
format_version: 1

monitor:
  number: 0               # 0 is the main screen
  settle_ms: auto         # the wait from a new picture to the exposure

copies:                   # of the picture on the screen
  picture: auto           # or in screen pixels: {x: 480, y: 180, height: 720}

cameras:
  pi:
    # The address of a Pi that runs unlens. If the screen is the Pi's own, write just: pi
    source: https://raspberrypi.local
    token:                # make an operator token on the Pi's Access page, and keep this file private
    fingerprint:          # of the Pi's certificate, from the same page
    sees: picture
    exposure_ms: auto

bit_depth: 12             # at most; a sensor with fewer bits keeps its own
downsample: 4             # of the training view; frames are stored whole

photos:
  folder:                 # such as ~/Pictures; without one, scenes are drawn at random
  count: 2000             # or all
  fit: crop               # crop fills the copy with a photo's middle; pad shows all of it on black
  aspect: 1.333           # the copy's width over its height

splits:                   # a share is spread evenly; a number takes the first ids
  test: 5%
  validation: 5%

ambient: false            # true also keeps a frame of the dark monitor with every sample

checks:
  reference_every: 250    # samples between two looks at the reference picture
  brightness_drift: 5%    # the run pauses if the reference changes by more than this,
  position_drift_px: 0.5  # or moves by more than this (in downsampled pixels)
  saturated: 2%           # a frame with more clipped pixels is taken again,
  mismatch: auto          # and so is one that differs this much from its prediction, such as 20%
  alignment_px: 1         # calibration fails if more error than this remains
  retakes: 4              # for a sample that fails a check
  camera_retries: 12      # attempts to reopen a lost camera, over about a minute
