description: A hundred steps of ADMM with fixed penalties. Nothing is trained.
based_on: unrolled20
network:
  inversion: {steps: 100, penalties: [1.0e-6, 1.0e-5, 4.0e-5, 1.0e-4], learning_rate: 0}
loss: {lpips: 0}
