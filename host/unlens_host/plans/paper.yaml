# The parallel rig of the ConvRML paper: an RML camera, a diffuser camera, and a lens camera
# that shares the diffuser's view through a beamsplitter.
#   1. Put in the three serial numbers and the folder of photos.
#   2. unlens rig calibrate THIS_FILE
#   3. unlens collect THIS_FILE -o DATASET
# Calibration measures whatever says `auto`.
format: unlens.plan
format_version: 1

monitor:
  number: 1               # 0 is the main screen
  settle_ms: auto         # the wait from a new picture to the exposure

copies:                   # of the picture on the monitor, one for each optical path
  left: auto              # or in monitor pixels: {x: 100, y: 135, height: 300}
  right: auto

cameras:                  # the first lensless one is the one that training uses unless told
  rml:
    source: basler:SERIAL_OF_RML_CAMERA
    sees: right
    exposure_ms: auto     # the paper used 80
  diffuser:
    source: basler:SERIAL_OF_DIFFUSER_CAMERA
    sees: left
    exposure_ms: auto     # the paper used 50
  lens:
    source: basler:SERIAL_OF_LENS_CAMERA
    role: lens            # the ground truth
    sees: left
    exposure_ms: auto     # the paper used 4

bit_depth: 8              # as in the paper; 12 keeps more, at three times the size
downsample: 4             # of the training view; frames are stored whole

photos:
  folder:                 # such as ~/mirflickr; without one, scenes are drawn at random
  count: 100000           # or all
  fit: crop               # crop fills the copy with a photo's middle; pad shows all of it on black
  aspect: 1               # a copy's width over its height

splits:                   # a number takes the first ids; a share such as 5% is spread evenly
  test: 1000
  validation: 4000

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
