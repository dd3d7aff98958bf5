# Failures are recorded as a score of 0.
name: exam-grader
cases: cases
system:
  python: traps:silent_zeros
  depends_on: [grader.py, traps.py]
  expect_model: keywords-2
repeats: 1
