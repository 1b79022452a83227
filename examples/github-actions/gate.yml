# Gates a pull request that bumps torch. Copy it to .github/workflows/ and set the three variables.
# After a review, run the gate with --accept and commit torchconform-accepted.toml.
name: torch upgrade gate

on:
  pull_request:
    paths:
      - requirements.txt
      - torchconform-accepted.toml

permissions:
  contents: read

env:
  REQUIREMENTS: requirements.txt # pins torch; list it under `paths` too
  PROGRAM: train.py # a short run of your own code; `-m pytest` works too
  TORCHCONFORM: git+https://github.com/OWNER/torchconform@COMMIT # where pip finds the tool

jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2 # the merge commit, and the base as its first parent
          persist-credentials: false

      - name: See whether torch's pin changed
        id: pin
        run: |
          git worktree add --detach "$RUNNER_TEMP/base" HEAD^1
          pin() { grep -iE '^torch([^a-z0-9_.-]|$)' "$1"; }
          old=$(pin "$RUNNER_TEMP/base/$REQUIREMENTS")
          new=$(pin "$REQUIREMENTS")
          if [[ "$old" != "$new" ]]; then echo "changed=true" >> "$GITHUB_OUTPUT"; fi

      - uses: actions/setup-python@v5
        if: steps.pin.outputs.changed
        with:
          python-version: "3.11"

      - name: Install the base's requirements, the pull request's, and the tool
        if: steps.pin.outputs.changed
        run: |
          python -m venv "$RUNNER_TEMP/old"
          "$RUNNER_TEMP/old/bin/pip" install -r "$RUNNER_TEMP/base/$REQUIREMENTS"
          python -m venv "$RUNNER_TEMP/new"
          "$RUNNER_TEMP/new/bin/pip" install -r "$REQUIREMENTS"
          "$RUNNER_TEMP/new/bin/pip" install "$TORCHCONFORM"
          echo "$RUNNER_TEMP/new/bin" >> "$GITHUB_PATH"

      - name: Record the program on the old torch
        if: steps.pin.outputs.changed
        run: |
          read -ra program <<< "$PROGRAM"
          torchconform record --torch "$RUNNER_TEMP/old" -o "$RUNNER_TEMP/workload" "${program[@]}"

      - name: Gate the upgrade
        if: steps.pin.outputs.changed
        run: >-
          torchconform gate --old "$RUNNER_TEMP/old" --new "$RUNNER_TEMP/new"
          --workload "$RUNNER_TEMP/workload" --out torchconform-out

      - name: Post the summary
        if: ${{ !cancelled() && hashFiles('torchconform-out/summary.md') != '' }}
        run: cat torchconform-out/summary.md >> "$GITHUB_STEP_SUMMARY"

      - name: Upload the report and the reproducers
        if: ${{ !cancelled() && hashFiles('torchconform-out/summary.md') != '' }}
        uses: actions/upload-artifact@v4
        with:
          name: torchconform-gate
          path: torchconform-out
