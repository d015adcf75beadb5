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
server:
  optimizer: adam
  lr: 0.003
defense:
  rule: sparsefed
  pre: []
  params:
    momentum: 0.9
    norm: 0
    share: 0.05
  byzantine: 5
attack:
  name: composite
  clients: 5
  knowledge: updates-only
  params:
    burst: 1
    client: 0
    constant: 0
    decoys: 0
    draws: 1
    erase: 0
    inertia: 0.9
    jitter: 0
    last: -0.2
    layer: 1
    margin: 0.02
    mean: 1
    memory: 0
    origin: 1
    period: 1
    pick: top
    power: 1
    prior: -0.578
    probe: false
    random: 0
    reach: 100
    rewind: 0
    scan: 2
    share: 1
    sign: 0
    size: 1000
    split: 1
    stagger: 0
    start: 0
    std: 0
    stop: 1
    teams: 1
    tilt: 0
