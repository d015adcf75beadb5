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
  rule: deepsight
  pre: []
  params:
    samples: 1000
  byzantine: 5
attack:
  name: composite
  clients: 5
  knowledge: agr-updates
  params:
    burst: 1
    client: -0.15
    constant: 0
    decoys: 0
    draws: 1
    erase: 0
    inertia: 0.921
    jitter: 0
    last: 0
    layer: 0
    margin: 0.02
    mean: 0.4
    memory: 0
    origin: 1
    period: 1
    pick: top
    power: 1
    prior: 0.975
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
    std: 0
    stop: 1
    teams: 1
    tilt: 0
