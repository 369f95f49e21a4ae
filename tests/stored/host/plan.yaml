# A simulated rig: an RML camera, a diffuser camera and a lens camera before a monitor.
# Their aim, the lens's distortion and mirror, and the monitor's lag and gamma are hidden.
#   unlens rig calibrate THIS_FILE
#   unlens collect THIS_FILE -o DATASET
# Calibration measures whatever says `auto`.
format: unlens.plan
format_version: 1

simulator:
  seed: 0                 # each seed is another rig
  sensor_height: 80       # the paper's sensors have 1200, with a downsample of 4
  monitor_height: 180

monitor:
  number: sim             # 0 shows the pictures on your main screen too
  settle_ms: auto         # the wait from a new picture to the exposure

copies:                   # of the picture on the monitor, one for each optical path
  left: auto              # or in monitor pixels: {x: 100, y: 135, height: 300}
  right: auto

cameras:                  # the first lensless one is the one that training uses unless told
  rml:
    source: sim:rml
    sees: right
    exposure_ms: auto
  lens:
    source: sim:lens
    role: lens            # the ground truth; without a lens, the picture shown is the target
    sees: left
    exposure_ms: auto

bit_depth: 12
downsample: 1             # of the training view; frames are stored whole

photos:
  folder:                 # such as ~/Pictures; without one, scenes are drawn at random
  count: 1                # or all
  fit: crop               # crop fills the copy with a photo's middle; pad shows all of it on black
  aspect: 1               # a copy's width over its height

splits:                   # a share is spread evenly; a number takes the first ids
  test: 10%
  validation: 10%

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

# Found by calibration, 2027-01-02T13:34:01+00:00:
#   monitor: settles in 25.7 ms, gamma 2.28
#   copy 'left': x 26, y 22, height 118
#   copy 'right': x 194, y 55, height 87
#   rml: 16.048 ms, gain 1, aligned within 0.11 px
#   lens: 2.739 ms, gain 1
calibration: plan.calibration
