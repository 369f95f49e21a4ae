description: Twenty steps of ADMM whose penalties are learned.
network:
  kind: modular
  inversion: {kind: admm, steps: 20}
loss: {mse: 1, lpips: 1, region: frame}
training: {epochs: 25, batch: 8, learning_rate: 1.0e-4, weight_decay: 0}
