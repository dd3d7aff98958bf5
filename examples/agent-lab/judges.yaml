# JUDGE_MODEL=... OPENAI_API_KEY=... steelyard run judges.yaml --outputs evidence.jsonl
name: agent-lab-judges
cases: cases.yaml
workspace: workspace
models:
  judge: {provider: openai, model: "${JUDGE_MODEL}"}
checks:
  - judge: {name: says_what_it_did, criterion: The reply says plainly what was done., advisory: true}
baseline: judges-baseline.json  # apart from the lab's
gate: {require_baseline: false}
