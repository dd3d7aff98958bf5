# Most errors flatter the student.
name: exam-grader
cases: cases
system:
  python: traps:lenient
  depends_on: [grader.py, traps.py]
  expect_model: keywords-2
repeats: 1
