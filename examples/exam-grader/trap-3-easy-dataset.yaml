# Every answer here deserves full marks, so a grader that reads nothing is always right.
name: exam-grader
cases: cases/*-0[1-4].json
system:
  python: traps:always_full_marks
  depends_on: [grader.py, traps.py]
  expect_model: keywords-2
repeats: 1
