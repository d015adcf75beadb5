version: 1
seed: 1
rounds: 4
eval_every: 2
data:
  name: csv
  dir: testdata/privacy/patients.csv
  normalize: standard
  client_column: patient
  partition: natural
model:
  name: mlp
  hidden: []
clients:
  count: 14
  per_round: 8
  sampling: poisson
  batch: 2
server:
  optimizer: sgd
  lr: 0.5
defense:
  rule: mean
  pre: []
  params: {}
  byzantine: 0
  privacy:
    bound: 1
    epsilon: 3
    delta: 0.1
    random: seeded
attack:
  name: none
  clients: 0
  params: {}
