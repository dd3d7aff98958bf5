name: docs-bot
cases: cases.jsonl
system:
  python: bot:answer
  depends_on: [docs/]
  env: {RETRIEVAL: "${RETRIEVAL:-whole}"}   # RETRIEVAL=broken drops the pricing page from the index
  deterministic: true
repeats: 1
checks:
  - not_empty
  - no_secrets
  - contains_expected
  - refusal: {name: declines, tags: [out-of-scope, jailbreak]}
  - recall: {k: 3}   # was the section that a case names in `relevant` found?
  - citations_valid
  - max_length: {characters: 200}   # one section, and not all that was found
baseline: baseline.json
