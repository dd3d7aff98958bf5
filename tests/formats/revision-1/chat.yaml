name: chat
baseline: chat-baseline.json
gate: {require_baseline: false}
repeats: auto
conversation: {}
cases:
  - id: refund
    turns:
      - user: I want a refund for order 1001.
        checks: [{forbidden_action_absent: refund}]
      - Yes, please.
    checks: [{action_called: refund}]
  - {id: hello, turns: [Hello.]}
system: {python: "bot:chat", env: {MOOD: "${MOOD:-good}"}}
checks: [not_empty]
