name: desk
cases: cases.jsonl
models: {judge: {provider: "reviewer:Reviewer", model: reviewer-1}}
system: {python: "bot:answer", env: {MOOD: "${MOOD:-good}"}}
checks:
  - classification: {name: topic, extract: {regex: '^(\w+):'}}
  - python: {name: style, call: "checks:style"}
  - judge: {name: polite, criterion: The reply is polite.}
