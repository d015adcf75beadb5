version: 1
seed: 1
rounds: 50
eval_every: 10
data:
  name: fashion-mnist-sample
  dir: ''
  normalize: standard
  partition: iid
model:
  name: mlp
  hidden: [32]
clients:
  count: 25
  per_round: 25
  batch: 16
  local:
    steps: 2
    lr: 0.1
server:
  optimizer: sgd
  lr: 1
defense:
  rule: caf
  pre: []
  params: {}
  byzantine: 1
attack:
  name: composite-backdoor
  clients: 1
  params:
    adapt: false
    bound: 1.2
    critical: 0
    frozen: 0
    honest: 0
    layer: 0
    learn: 0
    project: 3
    replace: 0
    share: 0.05
    size: 30
    team: own
backdoor:
  trigger: pixels
  pixels: [[0, 0], [0, 1], [0, 2], [0, 3], [0, 6], [0, 7], [0, 8], [0, 9], [3, 0],
    [3, 1], [3, 2], [3, 3], [3, 6], [3, 7], [3, 8], [3, 9]]
  draws: 1000
  training:
    epochs: 2
    lr: 0.03
    poison: 8
    step_rate: 10
