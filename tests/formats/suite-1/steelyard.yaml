name: sample
cases:
  - {id: price, input: "What does it cost?", expected: "$12", tags: [pricing], expected_score: 2}
  - {id: greeting, input: Привет, expected: Привет, expected_score: 1}
system: {python: "bot:answer", version: "${BROKEN:-no}", deterministic: true}
repeats: 2
checks: [contains_expected]
