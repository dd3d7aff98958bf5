# Judges the bot's English answers with a small model on this machine. It needs the `local` extra, and no key.
name: docs-bot-local-judge
cases: cases.jsonl
system:
  python: bot:answer
  depends_on: [docs/]
  env: {RETRIEVAL: "${RETRIEVAL:-whole}"}
  deterministic: true
repeats: 1
models:
  judge: {provider: local, model: cross-encoder/nli-deberta-v3-xsmall}
checks:
  - grounded: {tags: [pricing, how-to]}
baseline: local-judge-baseline.json
gate: {require_baseline: false}
