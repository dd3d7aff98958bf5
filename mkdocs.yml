# `make docs` builds the manual in build/site, and fails on a broken link or anchor. `mkdocs serve` shows it.
site_name: Steelyard
site_dir: build/site
strict: true
hooks: [docs/site_hooks.py]
exclude_docs: |
  *.py
  __pycache__/
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: readthedocs
  highlightjs: false  # it would be fetched from another host
  navigation_depth: 3
extra_css: [site.css]
markdown_extensions:
  - toc: {permalink: "#"}

nav:
  - Home: index.md
  - Guide:
      - guide/concepts.md
      - guide/tutorial.md
      - guide/your-feature.md
      - guide/cases.md
      - guide/from-logs.md
      - guide/checks.md
      - guide/baseline.md
      - guide/ci.md
      - guide/red.md
      - guide/improve.md
  - Recipes:
      - By kind of feature:
          - recipes/kinds.md
          - recipes/agents.md
          - recipes/traces.md
      - Get cases:
          - recipes/growing.md
          - recipes/logs.md
          - recipes/promptfoo.md
      - Ask people:
          - recipes/failures.md
          - recipes/better-judges.md
          - recipes/spot-check.md
      - Find a cause, or choose:
          - recipes/blame.md
          - recipes/experiments.md
          - recipes/pairwise.md
      - Run it elsewhere:
          - recipes/pytest.md
          - recipes/scale.md
      - Examples:
          - examples/agent-lab.md
          - examples/docs-bot.md
          - examples/exam-grader.md
          - examples/invoice-extractor.md
          - examples/production.md
          - examples/support-agent.md
          - examples/ticket-classifier.md
  - Reference:
      - The suite:
          - reference/suites.md
          - reference/cases.md
          - reference/attachments.md
          - reference/providers.md
          - reference/batches.md
          - reference/formats.md
      - Checks:
          - reference/checks.md
          - reference/fields.md
          - reference/classification.md
          - reference/retrieval.md
          - reference/measures.md
          - reference/scores.md
          - reference/judges.md
          - reference/calibration.md
          - reference/lab.md
      - Runs and decisions:
          - reference/running.md
          - reference/gate.md
          - reference/sampling.md
          - reference/baselines.md
          - reference/ci.md
          - reference/monitor.md
          - reference/mutate.md
      - Results:
          - reference/reports.md
          - reference/view.md
          - reference/warnings.md
      - reference/commands.md
      - reference/python.md
      - reference/glossary.md
      - changelog.md
  - Method and measurements:
      - method/auto.md
      - method/fixed-repeats.md
      - method/checks.md
      - method/causes.md
      - method/mutations.md
      - method/true-rates.md
      - method/better-judges.md
      - method/coverage.md
      - method/monitor.md
      - method/speed.md
  - architecture.md
