#!/usr/bin/env bash
# Profiles the base and the head, reports the difference, and exits with the budgets' worst status.
set -euo pipefail

# GitHub takes 65,536 characters in a comment.
readonly LONGEST_COMMENT=65000

# The build runs the pull request's code, which has no business with the token.
token=${INPUT_TOKEN:-}
unset INPUT_TOKEN

scripts=$(cd "$(dirname "$0")" && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"; git worktree prune' EXIT

fail() {
  echo "::error title=memprofile::$1"
  exit 2
}

# Sets `words`. xargs splits quoted words without expanding anything in them.
split_words() {
  words=()
  if [ -z "$1" ]; then return; fi
  printf '%s\n' "$1" | xargs printf '%s\0' >"$scratch/words"
  while IFS= read -r -d '' word; do words+=("$word"); done <"$scratch/words"
}

# Sets `lines` to those that are not blank.
split_lines() {
  lines=()
  while read -r line; do
    if [ -n "${line%$'\r'}" ]; then lines+=("${line%$'\r'}"); fi
  done <<<"$1"
}

# The subjects are the modules, and then the commands.
read_inputs() {
  split_lines "${INPUT_MODULE:-}"
  module_count=${#lines[@]}
  split_lines "${INPUT_MODULE:-}"$'\n'"${INPUT_COMMAND:-}"
  if [ ${#lines[@]} -eq 0 ]; then fail "Name a module or a command."; fi
  subjects=("${lines[@]}")

  split_lines "${INPUT_BUDGET:-}"
  if [ ${#lines[@]} -eq 0 ] && [ -e memprofile.toml ]; then lines=(memprofile.toml); fi
  if [ ${#lines[@]} -gt 1 ] && [ ${#lines[@]} -ne ${#subjects[@]} ]; then
    fail "Name one budget for all, or one for each module and command."
  fi
  budgets=(${lines[@]+"${lines[@]}"})

  split_words "${INPUT_CHECK_ARGS:-}"
  check_args=(${words[@]+"${words[@]}"})
  split_words "${INPUT_ARGS:-}"
  args=(${words[@]+"${words[@]}"})
  if [ "$module_count" -lt ${#subjects[@]} ] && [[ " ${args[*]:-} " == *" -- "* ]]; then
    fail "With a command, args takes only memprofile's options. Put the others in the command."
  fi
}

budget_of() { echo "${budgets[$1]:-${budgets[0]:-}}"; }

# profile NUMBER FOLDER MEMPROFILE_ARGS...
# A module runs in the head's folder, so that both read the same input. A command runs in its own.
profile() {
  local number=$1 folder=$2 subject=${subjects[$1]}
  shift 2
  if [ "$number" -lt "$module_count" ]; then
    if [ "$folder" != . ]; then subject=$folder/$subject; fi
    memprofile "$@" "$subject" ${args[@]+"${args[@]}"}
  else
    split_words "$subject"
    (cd "$folder" && memprofile "$@" ${args[@]+"${args[@]}"} -- "${words[@]}")
  fi
}

build() { (cd "$1" && bash -euo pipefail -c "${INPUT_BUILD:-}"); }

# The event's base may be older or newer than the one that the checkout holds. The work of others
# would then show as this pull request's.
base_of_checkout() {
  local parents
  # Unlike rev-parse, this knows the parents in a shallow clone too.
  parents=$(git cat-file commit HEAD | sed -n '/^$/q; s/^parent //p')
  if [ "$(sed -n 2p <<<"$parents")" = "${PULL_REQUEST_HEAD:-none}" ]; then
    head -n 1 <<<"$parents"
    return
  fi
  if [ "$(git rev-parse --is-shallow-repository)" = true ]; then
    git fetch --quiet --unshallow --filter=blob:none origin "$INPUT_BASE" "$(git rev-parse HEAD)" || true
  fi
  git merge-base HEAD "$INPUT_BASE" || echo "$INPUT_BASE"
}

# Sets `base_folder`.
build_base() {
  local commit=$INPUT_BASE
  if [ "$commit" = "${PULL_REQUEST_BASE:-}" ]; then commit=$(base_of_checkout); fi
  if ! git rev-parse --quiet --verify "$commit^{commit}" >/dev/null; then
    git fetch --quiet --depth=1 origin "$commit" || return
    commit=FETCH_HEAD
  fi
  git worktree add --quiet --detach "$scratch/base" "$commit" || return
  if [ -e "$scratch/base/.gitmodules" ]; then git -C "$scratch/base" submodule update --quiet --init --recursive || return; fi
  base_folder=$scratch/base/$(git rev-parse --show-prefix)
  build "$base_folder"
}

profile_base() {
  local budget saved=$scratch/base-$1.pb.gz
  budget=$(budget_of "$1")
  if [ -n "$budget" ]; then
    if [[ $budget != /* ]]; then budget=$PWD/$budget; fi
    profile "$1" "$base_folder" check --record-only --budget "$budget" --save "$saved"
  else
    profile "$1" "$base_folder" summary --save "$saved" >/dev/null
  fi || rm -f "$saved"
}

# Returns the budget's status.
profile_head() {
  local budget baseline=() saved=$scratch/head-$1.pb.gz
  budget=$(budget_of "$1")
  if [ -z "$budget" ]; then
    profile "$1" . summary --save "$saved" >/dev/null
    return
  fi
  if [ -e "$scratch/base-$1.pb.gz" ]; then baseline=(--baseline "$scratch/base-$1.pb.gz"); fi
  profile "$1" . check --budget "$budget" --save "$saved" --format markdown --out "$scratch/check-$1.md" \
    ${baseline[@]+"${baseline[@]}"} ${check_args[@]+"${check_args[@]}"}
}

# Succeeds if the head has crashed or failed. It then allocates less, which is no improvement.
has_head_failed() {
  local saved=$scratch/head-$1.pb.gz
  [ -e "$saved" ] && memprofile summary "$saved" --format json 2>/dev/null | jq --exit-status '(.run.status // 0) != 0' >/dev/null
}

# section NUMBER STATUS
section() {
  local base=$scratch/base-$1.pb.gz head=$scratch/head-$1.pb.gz
  printf '### Allocations of %s\n\n' "\`${subjects[$1]//\`/}\`"
  if [ -n "${INPUT_BASE:-}" ] && [ ! -e "$base" ]; then
    printf 'The base could not be built or profiled, so there is no diff.\n\n'
  fi
  if has_head_failed "$1"; then printf '**The run has failed,** so its figures may be too low.\n\n'; fi
  if [ -e "$head" ] && [ -e "$base" ]; then
    memprofile diff "$base" "$head" --format markdown
  elif [ -e "$head" ]; then
    memprofile summary "$head" --format markdown --top 10
  fi
  echo
  if [ -e "$scratch/check-$1.md" ]; then
    cat "$scratch/check-$1.md"
    echo
  fi
  if [ "$2" -gt 1 ]; then printf '**memprofile could not do its job.** The log of this step says why.\n\n'; fi
}

post() {
  local report=$1
  if [ "$(wc -c <"$report")" -gt $LONGEST_COMMENT ]; then
    report=$scratch/verdicts.md
    grep -E '^(### |\*\*)' "$1" | sed G >"$report"
    echo "The tables are too long for a comment. The job's summary has them." >>"$report"
  fi
  # The legs of a matrix each keep a comment of their own, since one of these differs.
  local key
  key="$(git rev-parse --show-prefix)${subjects[*]} ${INPUT_ARGS:-} ${INPUT_BUILD:-} ${INPUT_BUDGET:-}"
  bash "$scripts/comment.sh" "$key" "$report" <<<"$token" ||
    echo "::warning title=memprofile::The comment could not be posted. The token needs pull-requests: write, which a fork's lacks."
}

read_inputs
if [ -n "${INPUT_BASE:-}" ] && build_base; then
  for number in "${!subjects[@]}"; do profile_base "$number"; done
fi
build .

worst=0
for number in "${!subjects[@]}"; do
  if [ -n "${INPUT_BASE:-}" ] && [ ! -e "$scratch/base-$number.pb.gz" ]; then
    echo "::warning title=memprofile::The base could not be built or profiled, so there is no diff."
  fi
  status=0
  profile_head "$number" || status=$?
  if has_head_failed "$number"; then echo "::warning title=memprofile::The run has failed, so its figures may be too low."; fi
  if [ "$status" -gt "$worst" ]; then worst=$status; fi
  section "$number" "$status" >>"$scratch/report.md"
done

tee -a "${GITHUB_STEP_SUMMARY:-/dev/null}" <"$scratch/report.md"
if [ -n "$token" ] && [ -n "${PULL_REQUEST:-}" ]; then post "$scratch/report.md"; fi
exit "$worst"
