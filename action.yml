name: dbt-grounded
description: Check a compiled dbt project against DataHub, annotate the diff and keep one comment.
branding:
  icon: shield
  color: green

inputs:
  project-dir:
    description: The folder with dbt_project.yml. Run `dbt compile` there first.
    default: .
  state:
    description: Production's manifest.json, or its folder. With it, only new findings count, and a decision is made.
    default: ""
  catalog:
    description: A DataHub file, or a folder of them, in place of the server in DATAHUB_GMS_URL.
    default: ""
  strict:
    description: With `state`, fail on REVIEW_REQUIRED too.
    default: "false"
  comment:
    description: Keep one comment on the pull request.
    default: "true"
  github-token:
    description: "For the comment. It needs `pull-requests: write`."
    default: ${{ github.token }}
  python:
    description: An interpreter that has dbt-grounded. By default the action installs its own copy.
    default: ""

outputs:
  status:
    description: "`pass`, `warn`, `fail` or `unverified`, for the whole project."
    value: ${{ steps.check.outputs.status }}
  decision:
    description: "With `state`: `AUTO_PR`, `REVIEW_REQUIRED` or `BLOCK_AUTO_MERGE`."
    value: ${{ steps.check.outputs.decision }}
  reports:
    description: A folder with report.html, report.sarif, junit.xml and report.json.
    value: ${{ steps.check.outputs.reports }}

runs:
  using: composite
  steps:
    - id: python
      if: inputs.python == ''
      uses: actions/setup-python@v6
      with:
        python-version: "3.12"
        update-environment: false

    - id: install
      if: inputs.python == ''
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        environment="$RUNNER_TEMP/dbt-grounded"
        "$PYTHON" -P -m venv "$environment"
        python="$environment/bin/python"
        [ "$RUNNER_OS" != Windows ] || python="$environment/Scripts/python.exe"
        "$python" -P -m pip install --quiet --disable-pip-version-check "$GITHUB_ACTION_PATH"
        echo "python=$python" >> "$GITHUB_OUTPUT"

    - id: check
      shell: bash
      env:
        PYTHON: ${{ inputs.python || steps.install.outputs.python }}
        PYTHONUTF8: "1"
        INPUT_PROJECT_DIR: ${{ inputs.project-dir }}
        INPUT_STATE: ${{ inputs.state }}
        INPUT_CATALOG: ${{ inputs.catalog }}
        INPUT_STRICT: ${{ inputs.strict }}
        INPUT_COMMENT: ${{ inputs.comment }}
        INPUT_GITHUB_TOKEN: ${{ inputs.github-token }}
      # With -P, no file of the pull request is imported in place of ours.
      run: |
        "$PYTHON" -P -m dbt_grounded.commands.action
