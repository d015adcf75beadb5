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
  momentum: 0.9
server:
  optimizer: sgd
  lr: 0.2
defense:
  rule: mda
  pre: []
  params: {}
  byzantine: 5
attack:
  name: composite
  clients: 5
  knowledge: agr-updates
  params:
    burst: 1
    client: 0
    constant: 0
    decoys: 0
    draws: 1
    erase: 0
    inertia: 0.971
    jitter: 0
    last: 0
    layer: 0
    margin: 0.02
    mean: 1
    memory: 0
    origin: 1
    period: 1
    pick: noisy
    power: 0
    prior: -3.34
    probe: true
    random: 0
    reach: 100
    rewind: 0
    scan: 2
    share: 0.05
    sign: 0
    size: 1
    split: 1
    stagger: 0
    start: 0
    std: 0
    stop: 1
    teams: 1
    tilt: 0
