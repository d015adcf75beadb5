# The rules and attacks of "Manipulating the Byzantine" with three later defenses and two
# later attacks. The attackers know the rule and the honest updates.
preset: ndss-mnist
grid:
  defense:
    - {rule: krum}
    - {rule: multi-krum}
    - {rule: bulyan}
    - {rule: trimmed-mean}
    - {rule: median}
    - {rule: afa}
    - {rule: fang}
    - {rule: dnc}
    - {label: nnm+trimmed-mean, rule: trimmed-mean, pre: [nnm]}
    # A fixed radius, as published.
    - {label: centered-clipping, rule: centered-clipping, params: {tau: 1}}
    - {rule: caf}
  attack.name: [none, fang, tailored, lie, min-max, min-sum, optimal-lie, optimal-ipm]
when:
  - if:  {defense: [nnm+trimmed-mean, centered-clipping, caf], attack.name: fang}
    set: {attack.params.form: trim}
  # Probes that read every update take a sample of the columns.
  - if:  {defense: [nnm+trimmed-mean, centered-clipping], attack.name: tailored}
    set: {attack.params.columns: 8192}
  - if:  {defense.rule: [bulyan, trimmed-mean, median, centered-clipping], attack.name: [optimal-lie, optimal-ipm]}
    set: {attack.params.columns: 8192}
