# A guard against scoring too high makes the grader score too low. Needs the baseline.
name: exam-grader
cases: cases
system:
  python: traps:guarded
  depends_on: [grader.py, traps.py]
  expect_model: keywords-2
repeats: 1
