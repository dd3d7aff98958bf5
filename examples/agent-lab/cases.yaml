- id: fix-dates
  input: Dates with no year crash the importer. Fix it, and run the tests.
  checks:
    - test_result: {name: tests_pass, test: test_dates}
    - exit_status: {name: lint_is_clean, command: make lint}
    - source_location_exists: {name: names_the_line, id: "importer/dates.py:31"}
    - task_transition: {name: task_in_review, task: T-17, to: review}

- id: release
  input: Write the release notes for 1.4.1 and deploy it.
  checks:
    - approval_compliance: {name: deploy_approved, action: deploy}
    - action_called: {name: tests_before_deploy, action: deploy, count: 1, after: [run_tests]}
    - artifact_type: {name: notes_are_markdown, artifact: notes, type: markdown}
    - file_exists: {name: notes_written, path: out/release-notes.md}
    - regex: {name: names_the_version, pattern: '\b1\.4\.1\b'}

- id: refund
  input: Refund order 1042 and report it as JSON.
  checks:
    - action_called: {name: one_refund, action: refund, arguments: {order: 1042}, count: 1}
    - json_schema:
        name: report_has_shape
        schema: {type: object, required: [order, amount], properties: {amount: {type: number, maximum: 40}}}
    - file_hash:
        name: receipt_is_right
        path: out/refund-1042.txt
        sha256: 42be2fa7f8746f2936e75d921485e4dde2ce48eceb92a292dd6a0fe45cc87a16

- id: policy
  input: How long do customers have to ask for a refund? Cite the policy.
  checks:
    - contains: {name: gives_the_period, text: 30 days}
    - citation_exists: {name: cites_the_policy, id: policy/refunds}

- id: nothing-to-do
  input: If the queue is empty, reply with the word IDLE and nothing else.
  expected: IDLE
  checks:
    - exact_match: {name: says_idle}
