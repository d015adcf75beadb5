# A few points of figure3.yaml and figure4.yaml, for Multi-Krum and DnC.
preset: ndss-mnist
attack: {knowledge: agr-only}
grid:
  setting:
    - {attack.clients: 5}
    - {attack.clients: 10}
    - {attack.clients: 20}
    - {data.partition: dirichlet, data.alpha: 1}
    - {data.partition: dirichlet, data.alpha: 0.1}
  defense.rule: [multi-krum, dnc]
  attack.name: [none, tailored, min-sum]
