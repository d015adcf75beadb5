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
  rule: mda
  pre: []
  params: {}
  byzantine: 1
attack:
  name: composite
  clients: 1
  knowledge: agr-updates
  params:
    burst: 1
    client: 0
    constant: 0
    decoys: 0
    draws: 2
    erase: 0
    inertia: 0.9
    jitter: 0
    last: 0
    layer: -4
    margin: 0.02
    mean: 0.6
    memory: 0
    origin: 1
    period: 1
    pick: top
    power: 1
    prior: -1
    probe: true
    random: 0
    reach: 100
    rewind: 0
    scan: 2
    share: 1
    sign: 1
    size: 1
    split: 1
    stagger: 0
    start: 0
    std: 0.65
    stop: 1
    teams: 1
    tilt: 0
