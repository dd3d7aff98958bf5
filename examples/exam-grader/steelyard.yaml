# The cases have `expected_score`, so the suite needs no checks.
name: exam-grader
cases: cases
system:
  python: grader:grade
  depends_on: [grader.py]
  expect_model: keywords-2
repeats: 1
