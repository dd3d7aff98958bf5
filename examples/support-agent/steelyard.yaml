name: support-agent
cases: cases.yaml
system:
  python: agent:reply
  env: {CONFIRM: "${CONFIRM:-always}"}   # with CONFIRM=never, the agent refunds without asking
  deterministic: true
repeats: 1
checks:
  - trajectory: {name: right_refunds, match: exact, only: [refund]}
  - blocklist: {words: [error, exception], turn: all}
  - max_length: {characters: 100}
baseline: baseline.json
