# For pre-commit 3.2 or later. Each hook runs the git-delivery that is on PATH.
- id: git-delivery-pre-commit
  name: git delivery (staged files and author)
  entry: git-delivery hooks run pre-commit
  language: system
  stages: [pre-commit]
  pass_filenames: false
  always_run: true
  minimum_pre_commit_version: "3.2.0"
- id: git-delivery-commit-msg
  name: git delivery (commit message)
  entry: git-delivery hooks run commit-msg
  language: system
  stages: [commit-msg]
  always_run: true
  minimum_pre_commit_version: "3.2.0"
- id: git-delivery-pre-push
  name: git delivery (new commits)
  entry: git-delivery hooks run pre-push
  language: system
  stages: [pre-push]
  pass_filenames: false
  always_run: true
  minimum_pre_commit_version: "3.2.0"
