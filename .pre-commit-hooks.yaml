- id: loopd-check
  name: loopd check
  description: Run the review catalogue on the staged lines
  entry: loopd check --staged
  language: python
  pass_filenames: false
  always_run: true
  stages: [pre-commit]
