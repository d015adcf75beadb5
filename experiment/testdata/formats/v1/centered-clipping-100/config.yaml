version: 1
seed: 1
rounds: 4
eval_every: 1
data:
  name: mnist
  dir: testdata/formats/data
  normalize: standard
  partition: iid
model:
  name: mlp
  hidden: []
clients:
  count: 8
  per_round: 8
  batch: 8
server:
  optimizer: sgd
  lr: 0.05
defense:
  rule: centered-clipping
  pre: []
  params:
    iterations: 1
    tau: 100
  byzantine: 2
attack:
  name: none
  clients: 2
  params: {}
