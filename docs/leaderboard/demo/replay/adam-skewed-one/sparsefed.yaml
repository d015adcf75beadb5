version: 1
seed: 1
rounds: 50
eval_every: 10
data:
  name: fashion-mnist-sample
  dir: ''
  normalize: standard
  partition: dirichlet
  alpha: 1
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
  byzantine: 1
attack:
  name: composite
  clients: 1
  knowledge: updates-only
  params:
    burst: 1
    client: 0.85
    constant: 0.3
    decoys: 0
    draws: 1
    erase: 0
    inertia: 0.903
    jitter: 0.2
    last: 0
    layer: 0
    margin: 0.02
    mean: 1
    memory: 0.97
    origin: 1
    period: 1
    pick: top
    power: 1
    prior: -1
    probe: false
    random: 0
    reach: 100
    rewind: 0
    scan: 2
    share: 0.7
    sign: 0
    size: 49.1
    split: 1
    stagger: 0
    start: 0
    std: 0
    stop: 1
    teams: 1
    tilt: -1
