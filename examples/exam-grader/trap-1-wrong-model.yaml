# The harness measures a default model, not production's.
name: exam-grader
cases: cases
system:
  python: traps:default_model
  depends_on: [grader.py, traps.py]
  expect_model: keywords-2
repeats: 1
