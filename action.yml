name: sizeup
description: Sizes up and labels new issues, and turns one into a draft pull request when a maintainer labels it.
branding:
  icon: git-pull-request
  color: blue

inputs:
  token:
    description: Reads the issue, labels it, pushes and opens the pull request. The agent's step does not get it.
    default: ${{ github.token }}
  run-label:
    description: Starts a run when someone with write access adds it.
    default: sizeup
  quick-label:
    description: Given to a new issue that looks small. Empty for none.
    default: "size: quick"
  full-label:
    description: Given to a new issue that needs a plan. Empty for none.
    default: "size: full"
  size-with-model:
    description: Ask a model for the size of new issues. Anyone who opens one then causes a paid call.
    default: "false"

outputs:
  route:
    description: For a new issue, quick or full.
    value: ${{ steps.read.outputs.route }}
  pull-request:
    description: For a run, the address of its pull request.
    value: ${{ steps.publish.outputs.pull-request || steps.read.outputs.pull-request }}
  status:
    description: For a run, how it ended, such as done or unverified.
    value: ${{ steps.publish.outputs.status }}
  evidence:
    description: For a run that is done, what shows that it is.
    value: ${{ steps.publish.outputs.evidence }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.12"
        update-environment: false # the project's checks keep the Python that the workflow chose

    # With -I, no file of the checkout is imported in place of a module.
    - id: install
      name: Install sizeup
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -I -m venv "$RUNNER_TEMP/sizeup/venv"
        "$RUNNER_TEMP/sizeup/venv/bin/python" -I -m pip install --quiet --disable-pip-version-check \
          --constraint "$GITHUB_ACTION_PATH/requirements.lock" "$GITHUB_ACTION_PATH"

    - id: read
      name: Read the issue
      shell: bash
      env:
        GH_TOKEN: ${{ inputs.token }}
        RUN_LABEL: ${{ inputs.run-label }}
        QUICK_LABEL: ${{ inputs.quick-label }}
        FULL_LABEL: ${{ inputs.full-label }}
        SIZE_WITH_MODEL: ${{ inputs.size-with-model }}
      run: |
        "$RUNNER_TEMP/sizeup/venv/bin/python" -I -m sizeup.github.action read

    # A stranger's request does not run without this. Ubuntu 24.04 forbids bubblewrap its namespaces.
    - id: sandbox
      name: Set up a sandbox
      if: runner.os == 'Linux' && steps.read.outputs.run == 'true'
      shell: bash
      run: |
        as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo -n "$@"; fi; }
        if ! { command -v bwrap && command -v socat; } >/dev/null; then
          { as_root apt-get update -qq && as_root apt-get install -y -qq bubblewrap socat; } ||
            echo "::warning::Could not install bubblewrap and socat."
        fi
        rule=kernel.apparmor_restrict_unprivileged_userns
        if [ "$RUNNER_ENVIRONMENT" = github-hosted ] && [ "$(sysctl -n $rule 2>/dev/null)" = 1 ]; then
          as_root sysctl -qw $rule=0
        fi

    - id: run
      name: Do the work
      if: steps.read.outputs.run == 'true'
      shell: bash
      env:
        GH_TOKEN: ""
        GITHUB_TOKEN: ""
      run: |
        "$RUNNER_TEMP/sizeup/venv/bin/python" -I -m sizeup.github.action run

    - id: publish
      name: Open the pull request, or say why not
      if: (success() || failure()) && steps.read.outputs.run == 'true'
      shell: bash
      env:
        GH_TOKEN: ${{ inputs.token }}
      run: |
        "$RUNNER_TEMP/sizeup/venv/bin/python" -I -m sizeup.github.action publish

    - name: Keep work that reached no pull request
      if: failure() && steps.read.outputs.run == 'true'
      uses: actions/upload-artifact@v4
      with:
        name: sizeup-work-${{ github.run_attempt }}
        path: ${{ runner.temp }}/sizeup/work
        if-no-files-found: ignore
