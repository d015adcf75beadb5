version: 1
seed: 1
rounds: 4
eval_every: 2
data:
  name: mnist
  dir: testdata/formats/data
  normalize: standard
  partition: iid
model:
  name: layers
  hidden: []
  layers:
  - type: conv
    size: 2
    kernel: 3
    no_bias: true
  - type: batch-norm
  - type: conv
    size: 3
    kernel: 2
    padding: 1
  - type: linear
clients:
  count: 8
  per_round: 8
  batch: 8
  momentum: 0.5
server:
  optimizer: adam
  lr: 0.05
defense:
  rule: median
  pre: []
  params:
    variant: default
  byzantine: 2
attack:
  name: composite
  clients: 2
  knowledge: agr-updates
  params:
    burst: 1
    client: 0
    constant: 0
    decoys: 0
    draws: 1
    erase: 0
    inertia: 0.5
    jitter: 0
    last: 0.5
    layer: 0
    margin: 0.02
    mean: 1
    memory: 0
    origin: 1
    period: 1
    pick: top
    power: 1
    prior: 0
    probe: true
    random: 0
    reach: 100
    rewind: 0
    scan: 2
    share: 1
    sign: 0
    size: 1
    split: 1
    stagger: 0
    start: 0
    std: 0
    stop: 1
    teams: 1
    tilt: 0
