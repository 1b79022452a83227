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
  # A short run of your own code; `-m pytest` works too. It runs several times on each build.
  PROGRAM: train.py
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

      # The tool has an environment of its own, so it changes no package of yours. torch's CPU
      # builds take 1 GB each; two with CUDA would not fit on a hosted runner's disk.
      - name: Install the tool, the base's requirements and the pull request's
        if: steps.pin.outputs.changed
        env:
          UV_TORCH_BACKEND: cpu
          UV_NO_CACHE: "1"
        run: |
          python -m venv "$RUNNER_TEMP/tool"
          "$RUNNER_TEMP/tool/bin/pip" install --no-cache-dir uv
          install() { "$RUNNER_TEMP/tool/bin/uv" pip install --python "$RUNNER_TEMP/$1" "${@:2}"; }
          install tool "$TORCHCONFORM"
          python -m venv --without-pip "$RUNNER_TEMP/old" "$RUNNER_TEMP/new"
          install old --compile-bytecode -r "$RUNNER_TEMP/base/$REQUIREMENTS"
          install new --compile-bytecode -r "$REQUIREMENTS"

      - name: Gate the upgrade
        if: steps.pin.outputs.changed
        run: |
          read -ra program <<< "$PROGRAM"
          "$RUNNER_TEMP/tool/bin/torchconform" gate --old "$RUNNER_TEMP/old" \
            --new "$RUNNER_TEMP/new" --out torchconform-out -- "${program[@]}"

      - name: Post the summary
        if: ${{ !cancelled() && hashFiles('torchconform-out/summary.md') != '' }}
        run: cat torchconform-out/summary.md >> "$GITHUB_STEP_SUMMARY"

      - name: Upload the report and the reproducers
        if: ${{ !cancelled() && hashFiles('torchconform-out/summary.md') != '' }}
        uses: actions/upload-artifact@v4
        with:
          name: torchconform-gate
          path: torchconform-out
