# Repeats agree with each other and are wrong all the same.
name: exam-grader
cases: cases
system:
  python: traps:textbook_only
  depends_on: [grader.py, traps.py]
  expect_model: keywords-2
repeats: 3
