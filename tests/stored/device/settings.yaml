format: unlens.settings
format_version: 1
camera: pi
exposure:
  exposure_us: 8000
  gain: 1.5
method: wiener
strength: 2.0
subtract_ambient: true
focus: 0.25
zoom: 1.5
quarter_turns: 1
mirror: true
white_balance:
- 1.2
- 1.0
- 0.9
gamma: 1.4
kiosk: true
booth_title: 'Zoë’s camera: no lens'
booth_saving: true
