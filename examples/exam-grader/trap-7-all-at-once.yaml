# The model and the code change together, and two cases look like progress. Needs the baseline.
name: exam-grader
cases: cases
system:
  python: traps:all_new
  depends_on: [grader.py, traps.py]
  expect_model: keywords-3
repeats: 1
