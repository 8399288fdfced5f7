#!/usr/bin/env bash
# Profiles the base and the head, reports the difference, and exits with the budget's status.
set -euo pipefail

# The build runs the pull request's code, which has no business with the token.
token=${INPUT_TOKEN:-}
unset INPUT_TOKEN

module=${INPUT_MODULE:?name the module}
budget=${INPUT_BUDGET:-}
if [ -z "$budget" ] && [ -e memprofile.toml ]; then budget=memprofile.toml; fi

scratch=$(mktemp -d)
report=$scratch/report.md
trap 'rm -rf "$scratch"; git worktree prune' EXIT

# xargs splits quoted words without expanding anything in them.
split() { if [ -n "$1" ]; then printf '%s\n' "$1" | xargs printf '%s\0'; fi; }
split "${INPUT_ARGS:-}" >"$scratch/args"
split "${INPUT_CHECK_ARGS:-}" >"$scratch/check-args"
args=() check_args=()
while IFS= read -r -d '' word; do args+=("$word"); done <"$scratch/args"
while IFS= read -r -d '' word; do check_args+=("$word"); done <"$scratch/check-args"

build() { (cd "$1" && bash -euo pipefail -c "${INPUT_BUILD:-}"); }

# The base runs in the head's folder, so that both read the same input.
profile_base() {
  local commit=$INPUT_BASE folder fuel=()
  if ! git rev-parse --quiet --verify "$commit^{commit}" >/dev/null; then
    git fetch --quiet --depth=1 origin "$commit" || return
    commit=FETCH_HEAD
  fi
  git worktree add --quiet --detach "$scratch/base" "$commit" || return
  folder=$scratch/base/$(git rev-parse --show-prefix)
  if [ -e "$scratch/base/.gitmodules" ]; then git -C "$scratch/base" submodule update --quiet --init --recursive || return; fi
  build "$folder" || return
  if [ -n "$budget" ] && grep -qE '^[^#]*fuel' "$budget"; then fuel=(--fuel); fi
  memprofile summary "$folder/$module" --save "$scratch/base.pb.gz" ${fuel[@]+"${fuel[@]}"} ${args[@]+"${args[@]}"} >/dev/null
}

api() {
  curl --silent --show-error --fail --max-time 60 --header @<(printf 'Authorization: Bearer %s' "$token") \
    --header 'Accept: application/vnd.github+json' --header 'Content-Type: application/json' "$@"
}

comment() {
  local issues=$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/issues marker page comments id=""
  marker="<!-- memprofile $(printf '%s' "$(git rev-parse --show-prefix)$module ${INPUT_ARGS:-}" | cksum | cut -d' ' -f1) -->"
  for page in {1..100}; do
    comments=$(api "$issues/$PULL_REQUEST/comments?per_page=100&page=$page") || return
    id=$(jq -r --arg marker "$marker" 'map(select((.body // "") | startswith($marker)))[0].id // ""' <<<"$comments") || return
    if [ -n "$id" ] || [ "$(jq length <<<"$comments")" -lt 100 ]; then break; fi
  done
  jq --null-input --arg marker "$marker" --rawfile report "$report" '{body: ($marker + "\n" + $report)}' >"$scratch/comment.json"
  if [ -n "$id" ]; then
    api --request PATCH --data @"$scratch/comment.json" "$issues/comments/$id"
  else
    api --request POST --data @"$scratch/comment.json" "$issues/$PULL_REQUEST/comments"
  fi >/dev/null
}

printf '### Allocations of %s\n\n' "\`${module//[\`$'\n']/}\`" >"$report"
baseline=()
if [ -n "${INPUT_BASE:-}" ]; then
  if profile_base; then
    baseline=(--baseline "$scratch/base.pb.gz")
  else
    echo "::warning title=memprofile::The base could not be built or profiled, so there is no diff."
    printf 'The base could not be built or profiled, so there is no diff.\n\n' >>"$report"
  fi
fi

build .
status=0
head=$scratch/head.pb.gz
if [ -n "$budget" ]; then
  memprofile check "$module" --budget "$budget" --save "$head" --format markdown --out "$scratch/check.md" \
    ${baseline[@]+"${baseline[@]}"} ${check_args[@]+"${check_args[@]}"} ${args[@]+"${args[@]}"} || status=$?
else
  memprofile summary "$module" --save "$head" ${args[@]+"${args[@]}"} >/dev/null || status=$?
fi

if [ -e "$head" ] && [ ${#baseline[@]} -gt 0 ]; then
  memprofile diff "$scratch/base.pb.gz" "$head" --format markdown >>"$report"
elif [ -e "$head" ]; then
  memprofile summary "$head" --format markdown --top 10 >>"$report"
fi
if [ -e "$scratch/check.md" ]; then
  { echo; cat "$scratch/check.md"; } >>"$report"
elif [ "$status" -ne 0 ]; then
  printf '\n**memprofile could not do its job.** The log of this step says why.\n' >>"$report"
fi

tee -a "${GITHUB_STEP_SUMMARY:-/dev/null}" <"$report"
if [ -n "$token" ] && [ -n "${PULL_REQUEST:-}" ]; then
  comment || echo "::warning title=memprofile::The comment could not be posted. The token needs pull-requests: write, which a fork's lacks."
fi
exit "$status"
