description: The Lensless Imaging Transformer, with its schedule for PLD.
based_on: lit
training: {steps: 450000, learning_rate: 3.0e-5}
